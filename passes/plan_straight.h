// The passes that plan a graph with no regions, in their order.
#pragma once

#include "ir/plan/plan.h"
#include "passes/memory/write_in_place.h"
#include "passes/pipeline.h"

namespace plait::passes {

// The plan has launches and no steps yet, and each temporary holds one value. Fast math has been applied to
// the graph already. `optimized` receives the graph whose nodes the launches name.
ir::Plan plan_straight(const ir::Graph& graph, const ir::Target& target, const Options& options,
                       ir::SizeOracle& sizes, ir::Graph& optimized, MayLeaveIn may_leave_in = in_any_input);

}  // namespace plait::passes
