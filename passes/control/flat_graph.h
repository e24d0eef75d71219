// A graph and all its regions as one list of nodes, so that a node inside a loop can name a value outside it.
#pragma once

#include <optional>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "ir/algebra/counters.h"
#include "ir/graph/graph.h"

namespace plait::passes {

inline constexpr ir::NodeId kNoNode = -1;

// The nodes of one region, or of the graph itself, without those of the regions inside it.
struct Block {
  std::vector<ir::NodeId> nodes;  // in order. Parameters and results are not among them
  std::vector<ir::NodeId> outputs;
};

// A loop or a cond. It has only the states and the outputs that something needs. A measure interrupts the
// launches as they do, and counts as a cond with no blocks.
struct Control {
  std::vector<Block> blocks;         // a loop's body, or the branches for true and for false
  std::vector<ir::NodeId> results;   // one for each output of a block, or kNoNode if only the loop needs it
  std::vector<ir::NodeId> captured;  // the nodes outside it that its blocks use
  ir::NodeId first_node = 0;         // The nodes from here to below its own are inside it.

  ir::NodeId predicate = kNoNode;  // of a cond, or what a measure reads

  // Of a loop, for each carried value. With no count, the first is the condition: see ir::Iteration.
  std::vector<ir::NodeId> initial;
  std::vector<ir::NodeId> parameters;
  int counter = 0;
  std::optional<ir::Expr> count;

  bool is_loop() const { return predicate == kNoNode; }
};

// A parameter is an input node with no attributes. A control node has neither operands nor attributes.
struct FlatGraph {
  ir::Graph graph;
  Block top;
  absl::flat_hash_map<ir::NodeId, Control> controls;
  // For each linalg node, which keeps its operands and attributes: a node for each of its results.
  absl::flat_hash_map<ir::NodeId, std::vector<ir::NodeId>> linalg_results;
  // For each node: whether it is computed wherever it is used, inside a loop too, and is never stored. Such
  // are views, constants, short formulas of scalars, and comparisons of positions.
  std::vector<bool> is_free;

  const ir::Node& operator[](ir::NodeId id) const { return graph[id]; }
  ir::NodeId add(ir::Node node, bool free = false) {
    is_free.push_back(free);
    return graph.add(std::move(node));
  }
};

// The graph's counters have been numbered. A state that a loop never changes becomes a captured value.
FlatGraph flatten(const ir::Graph& graph);

}  // namespace plait::passes
