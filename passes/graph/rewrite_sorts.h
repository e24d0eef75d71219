// Spells out some sorts in other ops. If only a few fixed places of short sorted rows are read, as in a
// median, those become a network of minima and maxima, which fuses as any elementwise ops do. On a GPU, every
// other sort becomes one along the last axis. The graph's views are folded, and it has
// no dead nodes.
#pragma once

#include <optional>

#include "ir/algebra/size_oracle.h"
#include "ir/graph/graph.h"
#include "ir/target.h"

namespace plait::passes {

// Nothing, if no sort changes. Else the result is yet to be optimized.
std::optional<ir::Graph> rewrite_sorts(const ir::Graph& graph, const ir::Target& target,
                                       ir::SizeOracle& sizes);

}  // namespace plait::passes
