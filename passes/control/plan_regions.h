// Plans a graph that has loops, branches or measured sizes. It is cut into straight pieces, which are planned
// like any graph, and each loop becomes one kernel, or else a step that runs the pieces of its body.
#pragma once

#include "ir/plan/plan.h"
#include "passes/pipeline.h"

namespace plait::passes {

// Each temporary of the plan holds one value so far. `shown` receives the optimized pieces, end to end, whose
// nodes the launches name.
ir::Plan plan_regions(const ir::Graph& graph, const ir::Target& target, const Options& options,
                      ir::SizeOracle& sizes, ir::Graph& shown);

}  // namespace plait::passes
