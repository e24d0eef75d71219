// Spells out one fused group as a nest. The nest names no buffer or scalar of the graph, so that alike groups
// give equal nests and are scheduled once.
#pragma once

#include <vector>

#include "passes/fusion/groups.h"

namespace plait::passes {

struct BoundNest {
  Nest nest;
  std::vector<ir::BufferArgument> buffers;  // for each of its memories
  std::vector<int> scalars;                 // for each of its scalars, which of the graph's
};

BoundNest build_nest(const ir::Graph& graph, const Fusion& fusion, const Group& group, ir::SizeOracle& sizes);

}  // namespace plait::passes
