// Spells out one fused group as a nest. The nest names no buffer or scalar of the graph, so that alike groups
// give equal nests and are scheduled once.
#pragma once

#include <optional>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "passes/fusion/groups.h"

namespace plait::passes {

// The scan, the sort or the transform whose operand a nest computes.
struct Ordering {
  const ir::Node* node;
  std::optional<int> variable;  // that runs along a scan or a sort, unless that has extent 1
};

struct Bindings {
  std::vector<ir::BufferArgument> buffers;  // for each memory of a nest
  std::vector<int> scalars;                 // for each of its scalars, which of the graph's
};

// Where a pipeline keeps a node. Its indices are those of the whole node, with these strides.
struct ScratchLayout {
  int producer = 0;  // the group that stores it. The others load it
  Exprs strides;
  int64_t elements = 0;
  VariableSet unwrapped;  // axes that go on past their ends, and so need no remainder
};

// What changes for a group that is part of a larger launch.
struct Staging {
  absl::flat_hash_map<ir::NodeId, ScratchLayout> layouts;
  std::vector<Nest::Window> windows;
};

struct BoundNest {
  Nest nest;
  Bindings bindings;
  std::vector<ir::NodeId>
      staged;  // for each of its memories: the node that it holds in scratch memory, or -1
  std::optional<Ordering> ordering;
};

BoundNest build_nest(const ir::Graph& graph, const Fusion& fusion, int id, const Staging& staging,
                     ir::SizeOracle& sizes);

}  // namespace plait::passes
