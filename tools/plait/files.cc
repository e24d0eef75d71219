#include "tools/plait/files.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <iostream>
#include <limits>
#include <memory>
#include <span>
#include <system_error>

#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <plait/onnx.h>

#include "frontend/function/state.h"
#include "frontend/io/new_file.h"
#include "ir/text/line_reader.h"
#include "ir/text/program_text.h"

namespace plait::command {
namespace {

struct Closer {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, Closer>;

[[noreturn]] void fail_with_errno(const std::string& action) {
  throw std::system_error(errno, std::generic_category(), action);
}

// It may be a pipe, and endless: reading stops once the text is too long to parse.
std::string read_text(const std::string& path) {
  const File opened(path == "-" ? nullptr : std::fopen(path.c_str(), "rb"));
  std::FILE* const file = path == "-" ? stdin : opened.get();
  if (file == nullptr) fail_with_errno("cannot open " + path);
  std::string text;
  std::array<char, 1 << 16> block{};
  while (std::feof(file) == 0 && text.size() <= std::numeric_limits<int>::max()) {
    text.append(block.data(), std::fread(block.data(), 1, block.size(), file));
    if (std::ferror(file) != 0) fail_with_errno("cannot read " + path);
  }
  return text;
}

// A device, a pipe or an open descriptor, none of which can be replaced as a file is.
bool is_stream(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_other(path, ignored) || path == "/dev/stdout" || path == "/dev/stderr" ||
         path.starts_with("/dev/fd/") || path.starts_with("/proc/");
}

// Each size goes to all the programs that have it.
void set_typical(std::span<ir::Program> programs, const Sizes& sizes) {
  std::vector<std::string> names;
  for (ir::Program& program : programs) {
    for (ir::Program::Size& size : program.sizes) {
      if (const auto given = sizes.find(size.name); given != sizes.end()) size.typical = given->second;
      if (std::ranges::count(names, size.name) == 0) names.push_back(size.name);
    }
  }
  for (const auto& [name, value] : sizes) {
    if (std::ranges::count(names, name) > 0) continue;
    throw std::runtime_error("there is no named extent '" + name + "'. There are [" +
                             absl::StrJoin(names, ", ") + "]");
  }
}

ir::Program import_model(const std::string& path) {
#ifdef PLAIT_HAS_ONNX
  return detail::FunctionAccess::state(load_onnx(path, {}, Caller()), {"load_onnx", Caller()}).program();
#else
  throw std::runtime_error(path + ": this plait was built without ONNX's schema, so it cannot import models");
#endif
}

ir::Program parse_file(const std::string& path, Attribution attribution) {
  if (absl::EndsWithIgnoreCase(path, ".onnx")) return import_model(path);
  const std::string name = path == "-" ? "standard input" : path;
  try {
    return ir::parse_program(read_text(path), attribution == Attribution::to_graph_file ? name : "");
  } catch (const ir::ParseError& error) {
    throw std::runtime_error(name + ": " + error.what());
  }
}

}  // namespace

Option size_option(const std::string& help) { return {"--size", "NAME=N", help, true}; }

Sizes given_sizes(const Arguments& arguments) {
  Sizes sizes;
  for (const std::string& word : arguments.values("--size")) {
    const size_t equals = word.find('=');
    const int64_t value =
        equals == std::string::npos ? -1 : ir::parse_number<int64_t>(word.substr(equals + 1)).value_or(-1);
    if (value < 0 || value > ir::kMaxMagnitude)
      throw UsageError("--size takes a name and a number from 0 to 2^60, as in rows=128, not '" + word + "'");
    if (!sizes.emplace(word.substr(0, equals), value).second)
      throw UsageError("the size " + word.substr(0, equals) + " is given twice");
  }
  return sizes;
}

ir::Program read_program(const Arguments& arguments, Attribution attribution) {
  if (arguments.operands().empty()) throw UsageError("expected a graph file or an ONNX model");
  const Sizes sizes = given_sizes(arguments);
  ir::Program program = parse_file(arguments.operands().front(), attribution);
  set_typical({&program, 1}, sizes);
  return program;
}

std::vector<ir::Program> read_programs(const Arguments& arguments) {
  const Sizes sizes = given_sizes(arguments);
  std::vector<ir::Program> programs;
  for (const std::string& path : arguments.operands())
    programs.push_back(parse_file(path, Attribution::none));
  set_typical(programs, sizes);
  return programs;
}

void write_text(const std::string& path, std::string_view text) {
  if (path == "-") {
    std::cout << text;
    return;
  }
  if (!is_stream(path)) {
    try {
      return detail::replace_file({{"", Caller()}, path}, {std::as_bytes(std::span(text))});
    } catch (const FileError& error) {
      const std::string_view message = error.what();  // an op with no name, the path, and the cause
      throw std::runtime_error("cannot write" + std::string(message.substr(message.find(' '))));
    }
  }
  const File file(std::fopen(path.c_str(), "ab"));
  if (file == nullptr || std::fwrite(text.data(), 1, text.size(), file.get()) != text.size() ||
      std::fflush(file.get()) != 0)
    fail_with_errno("cannot write " + path);
}

}  // namespace plait::command
