// Tells a group's launches which nodes they compute and store, and where those came from. This is no part of
// a nest, so groups from different lines are still scheduled once.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "passes/fusion/groups.h"
#include "passes/strategies/strategy.h"

namespace plait::passes {

// `plan` has the role of each launch. `graph` is the one that was fused, and `recorded` is the one that it
// was optimized from.
void attribute(std::span<ir::Launch> launches, const NestPlan& plan, const Group& group, const Fusion& fusion,
               const ir::Graph& graph, const ir::Graph& recorded);

// The same for one launch of several groups, which are in the order that they run.
void attribute_sequence(ir::Launch& launch, std::span<const int> groups, const Fusion& fusion,
                        const ir::Graph& graph, const ir::Graph& recorded);

}  // namespace plait::passes
