// Spells out one fused group as a nest. The nest names no buffer or scalar of the graph, so that alike groups
// give equal nests and are scheduled once.
#pragma once

#include <vector>

#include "passes/fusion/groups.h"

namespace plait::passes {

// The scan or the sort whose operand a nest computes.
struct Ordering {
  const ir::Node* node;
  std::optional<int> variable;  // that runs along its axis, unless that has extent 1
};

struct BoundNest {
  Nest nest;
  std::vector<ir::BufferArgument> buffers;  // for each of its memories
  std::vector<int> scalars;                 // for each of its scalars, which of the graph's
  std::optional<Ordering> ordering;
};

BoundNest build_nest(const ir::Graph& graph, const Fusion& fusion, const Group& group, ir::SizeOracle& sizes);

}  // namespace plait::passes
