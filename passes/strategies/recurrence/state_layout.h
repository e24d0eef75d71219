// Decides where the state of a loop lives inside its kernel.
#pragma once

#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include "passes/control/flat_graph.h"
#include "passes/vocabulary.h"

namespace plait::passes {

// A *batch axis* is one along which the loop's problems are independent: no op moves or combines the state's
// elements along it. Each lane of the kernel takes one position on these axes, and unrolls all others.
struct StateLayout {
  static constexpr int kUnrolled = -1;
  using Axes = absl::InlinedVector<int, 4>;

  std::vector<ir::NodeId> nodes;  // all that are inside the loop, at any depth, in order
  Exprs batch;
  // Which batch axis each axis is: of the parameters of this loop and those inside it, and of stacked values.
  absl::flat_hash_map<ir::NodeId, Axes> axes;
  // A large state stays in memory, if the loop only updates parts of it. Its *versions* are its parameter,
  // and the nodes on the way from there to the next state. This has the number of the state for each.
  absl::flat_hash_map<ir::NodeId, int> versions;
};

// This is only a proposal, which holds if every use of a state keeps to the lane's own position.
StateLayout lay_out_state(const FlatGraph& flat, ir::NodeId loop, ir::SizeOracle& sizes);

// Whether the node has the elements of its operand.
bool is_copy(const FlatGraph& flat, const ir::Node& node);

}  // namespace plait::passes
