// The text of each stage, for dump() and PLAIT_DUMP.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ir/graph/program.h"
#include "ir/kernel/kernel.h"
#include "ir/target.h"
#include "runtime/inspect/stage.h"

namespace plait::runtime {

inline constexpr const char* kUsualGpu = "sm_90";

// A GPU architecture such as "sm_90", or a CPU by LLVM's name for it. Throws std::invalid_argument.
ir::Target named_target(const std::string& name);

// The target with that name or, if the name is empty, `own` if it has the stage and else a usual one that
// has. Throws std::invalid_argument.
ir::Target target_to_describe(Stage stage, const std::string& name, const ir::Target& own);

// Takes the graph as far as the stage, which the target has, and which is not dot or html. It touches no
// cache and no counter.
std::string describe(const ir::Graph& graph, const std::vector<int64_t>& sizes, const ir::Target& target,
                     Stage stage);

// One kernel, as Stage::kernels or a stage of code shows it. `index` is its number in its plan.
std::string describe(const ir::Kernel& kernel, size_t index, const ir::Target& target, Stage stage);

// The stages after the graph are those of a call at the program's typical sizes.
std::string describe(const ir::Program& program, const ir::Target& target, Stage stage);

}  // namespace plait::runtime
