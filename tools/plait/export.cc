// plait export: a C header and libraries.
#include <algorithm>
#include <filesystem>
#include <map>
#include <utility>

#include <absl/strings/ascii.h>

#include "frontend/function/state.h"
#include "tools/plait/files.h"

namespace plait::command {
namespace {

std::string name_after(const std::filesystem::path& graph) {
  std::string name = graph.stem().string();
  std::ranges::replace_if(name, [](char letter) { return !absl::ascii_isalnum(letter); }, '_');
  return name;
}

void export_one(const Arguments& arguments, const std::string& folder, const ExportOptions& options) {
  const Function function = detail::FunctionAccess::make(read_program(arguments));
  const std::string& path = arguments.operands().front();
  if (path == "-" && !arguments.has("--name")) throw UsageError("a graph from standard input needs --name");
  function.export_to(folder, arguments.value("--name", name_after(path)), options, Caller());
}

void export_several(const Arguments& arguments, const std::string& folder, const ExportOptions& options) {
  const std::vector<std::string>& paths = arguments.operands();
  if (!arguments.has("--name")) throw UsageError("several graph files need --name");
  if (std::ranges::count(paths, "-") > 0)
    throw UsageError("entry points are named after their files, so none can come from standard input");
  std::vector<ir::Program> programs = read_programs(arguments);
  std::map<std::string, Function> functions;
  for (size_t k = 0; k < paths.size(); ++k) {
    const std::string key = name_after(paths[k]);
    if (!functions.emplace(key, detail::FunctionAccess::make(std::move(programs[k]))).second)
      throw UsageError("two files would give an entry point the name " + key);
  }
  export_functions(functions, folder, arguments.value("--name"), options, Caller());
}

void export_graphs(const Arguments& arguments) {
  const ExportOptions options{.target = arguments.value("--target"),
                              .shared_library = !arguments.has("--no-shared"),
                              .linker = arguments.value("--linker"),
                              .row_pitch = arguments.values("--row-pitch"),
                              .weights_file = arguments.has("--weights-file")};
  (arguments.operands().size() > 1 ? export_several : export_one)(arguments, arguments.value("--output", "."),
                                                                  options);
}

}  // namespace

Command export_command() {
  return {"export",
          "FILE...",
          "Write a C header and libraries that need no part of plait",
          "They are NAME.h, libNAME.a and libNAME.so. Several files give entry points NAME_FILE, which share "
          "their\nweights.",
          {{"--name", "NAME", "of the library and its function; by default, after FILE"},
           {"--target", "LIST",
            "CPUs such as host, aarch64 or x86-64-v3,x86-64-v4,znver4,\nor GPUs such as sm_80,sm_90; by "
            "default the "
            "graph's device"},
           {"--weights-file", "", "put the weights in NAME.weights.safetensors"},
           {"--no-shared", "", "make no shared library, which takes a linker"},
           {"--linker", "PROGRAM", "the compiler driver that links the shared library"},
           {"--row-pitch", "ARRAY", "this array of the header takes a pitch; it may be repeated", true},
           size_option(),
           {"--output", "FOLDER", "by default the current one", false, "-o"}},
          export_graphs};
}

}  // namespace plait::command
