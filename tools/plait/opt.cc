// plait opt: chosen graph passes, and the text of any stage.
#include <algorithm>

#include <absl/strings/str_split.h>

#include "frontend/function/state.h"
#include "passes/program/program_passes.h"
#include "runtime/inspect/stage.h"
#include "tools/plait/files.h"

namespace plait::command {
namespace {

template <class Names>
std::string listed(const Names& names, std::string_view separator = ", ") {
  std::string text;
  for (const std::string_view name : names) text.append(text.empty() ? "" : separator).append(name);
  return text;
}

std::vector<std::string> chosen_passes(const Arguments& arguments) {
  const std::vector<std::string> known = passes::graph_pass_names();
  if (arguments.value("--passes") == "all") return known;
  std::vector<std::string> chosen = absl::StrSplit(arguments.value("--passes"), ',', absl::SkipEmpty());
  for (const std::string& name : chosen) {
    if (std::ranges::count(known, name) == 0)
      throw UsageError("there is no pass '" + name + "'. There are " + listed(known));
  }
  return chosen;
}

Stage chosen_stage(const Arguments& arguments) {
  const std::string name = arguments.value("--stage", "graph");
  const auto* const found = std::ranges::find(runtime::kStageNames, name);
  if (found == runtime::kStageNames.end())
    throw UsageError("there is no stage '" + name + "'. There are " + listed(runtime::kStageNames));
  return static_cast<Stage>(found - runtime::kStageNames.begin());
}

void opt(const Arguments& arguments) {
  arguments.expect_operands_up_to(1);
  const std::vector<std::string> names = chosen_passes(arguments);
  const Stage stage = chosen_stage(arguments);
  ir::Program program =
      read_program(arguments, stage == Stage::graph ? Attribution::none : Attribution::to_graph_file);
  const Function function = detail::FunctionAccess::make(passes::run_graph_passes(std::move(program), names));
  write_text(arguments.value("--output", "-"), function.dump(stage, arguments.value("--target"), Caller()));
}

}  // namespace

Command opt_command() {
  return {"opt",
          "FILE",
          "Run graph passes, and print any stage",
          "The stage 'graph' is a graph file again, after only the chosen passes. Later stages have\n"
          "been through all of them. FILE may be - for standard input.",
          {{"--passes", "A,B,...",
            "run these in order, or 'all'; by default none:\n" + listed(passes::graph_pass_names(), "\n")},
           {"--stage", "STAGE", "print this, by default the first:\n" + listed(runtime::kStageNames, " ")},
           {"--target", "NAME", "a CPU such as x86-64-v3, or a GPU such as sm_90"},
           size_option(),
           {"--output", "FILE", "write there, and not to standard output", false, "-o"}},
          opt};
}

}  // namespace plait::command
