// plait export: a C header and libraries.
#include <algorithm>
#include <filesystem>

#include <absl/strings/ascii.h>

#include "frontend/function/state.h"
#include "tools/plait/files.h"

namespace plait::command {
namespace {

std::string name_after(const std::filesystem::path& graph) {
  if (graph == "-") throw UsageError("a graph from standard input needs --name");
  std::string name = graph.stem().string();
  std::ranges::replace_if(name, [](char letter) { return !absl::ascii_isalnum(letter); }, '_');
  return name;
}

void export_graph(const Arguments& arguments) {
  arguments.expect_operands_up_to(1);
  const Function function = detail::FunctionAccess::make(read_program(arguments));
  const ExportOptions options{.target = arguments.value("--target"),
                              .shared_library = !arguments.has("--no-shared"),
                              .linker = arguments.value("--linker"),
                              .row_pitch = arguments.values("--row-pitch")};
  function.export_to(
      arguments.value("--output", "."),
      arguments.has("--name") ? arguments.value("--name") : name_after(arguments.operands().front()), options,
      Caller());
}

}  // namespace

Command export_command() {
  return {"export",
          "FILE",
          "Write a C header and libraries that need no part of plait",
          "They are NAME.h, libNAME.a and libNAME.so.",
          {{"--name", "NAME", "of the function; by default, after FILE"},
           {"--target", "NAME",
            "host, x86-64-v2, x86-64-v3, x86-64-v4, aarch64, or GPUs\nsuch as sm_80,sm_90; by default the "
            "graph's device"},
           {"--no-shared", "", "make no shared library, which takes a linker"},
           {"--linker", "PROGRAM", "the compiler driver that links the shared library"},
           {"--row-pitch", "ARRAY", "this array of the header takes a pitch; it may be repeated", true},
           size_option(),
           {"--output", "FOLDER", "by default the current one", false, "-o"}},
          export_graph};
}

}  // namespace plait::command
