// Turns fusion's groups into launches: one pipeline, one run of updates, or one group at a time.
#pragma once

#include "passes/fusion/groups.h"
#include "passes/plan_builder.h"

namespace plait::passes {

// `graph` is the one that was fused, and `recorded` is the one that it was optimized from.
void plan_groups(PlanBuilder& builder, Fusion fusion, const ir::Graph& graph, const ir::Graph& recorded,
                 const ir::Target& target, const Options& options, ir::SizeOracle& sizes);

}  // namespace plait::passes
