#include "runtime/describe.h"

#include <absl/strings/str_cat.h>

#include "passes/pipeline.h"
#include "runtime/backend.h"

namespace plait::runtime {

std::string describe(const ir::Graph& graph, const std::vector<int64_t>& sizes, const Settings& settings,
                     Stage stage) {
  if (stage == Stage::graph) return to_string(graph);
  ir::SizeOracle oracle(sizes);
  if (stage == Stage::optimized) return to_string(passes::optimize(graph, oracle));
  const Backend& backend = *settings.cpu;
  const ir::Plan plan = passes::build_plan(graph, backend.target(), {.fuse = settings.fuse}, oracle);
  if (stage == Stage::plan) return to_string(plan);

  // A heading is a comment in the language of the text under it.
  const char* comment = stage == Stage::llvm ? ";" : "#";
  std::string text;
  for (size_t index = 0; index < plan.kernels.size(); ++index) {
    const ir::Kernel& kernel = plan.kernels[index];
    absl::StrAppend(&text, index == 0 ? "" : "\n", comment, " kernel ", index, "\n",
                    stage == Stage::kernels ? to_string(kernel) : backend.to_text(kernel, stage));
  }
  return text;
}

}  // namespace plait::runtime
