// The walk that every graph-to-graph pass shares.
#pragma once

#include <utility>
#include <vector>

#include "ir/graph/graph.h"

namespace plait::passes {

// Calls `rule(node, result)` on each node in order, with its operands already renamed into `result`. The rule
// adds what it needs, and returns the node of `result` that stands for it. What it adds with no origin gets
// the node's.
template <class Rule>
ir::Graph rewrite(ir::Graph graph, Rule rule) {
  std::vector<ir::Node> nodes = std::exchange(graph.nodes, {});
  graph.nodes.reserve(nodes.size());
  std::vector<ir::NodeId> renamed;
  renamed.reserve(nodes.size());
  for (ir::Node& node : nodes) {
    for (ir::NodeId& operand : node.operands) operand = renamed[operand];
    const ir::Origin origin = node.origin;
    const ir::NodeId first_added = graph.size();
    renamed.push_back(rule(std::move(node), graph));
    for (ir::NodeId id = first_added; id < graph.size(); ++id) {
      if (graph[id].origin.id < 0) graph.nodes[id].origin = origin;
    }
  }
  for (ir::Output& output : graph.outputs) output.node = renamed[output.node];
  return graph;
}

// A node that has the rank-0 `value` at every position of `shape`.
inline ir::NodeId add_broadcast(ir::Graph& graph, ir::NodeId value, const ir::Exprs& shape) {
  return shape.empty() ? value
                       : graph.add({ir::Op::view, graph[value].dtype, shape, {value}, ir::IndexMap{}});
}

}  // namespace plait::passes
