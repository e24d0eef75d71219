#include "passes/graph/shorten_live_ranges.h"

#include <algorithm>
#include <utility>

namespace plait::passes {
namespace {

using ir::NodeId;

class Reorderer {
 public:
  explicit Reorderer(const ir::Graph& graph)
      : graph_(graph),
        consumers_(graph.nodes.size()),
        uses_left_(graph.nodes.size()),
        moved_to_(graph.nodes.size(), -1) {
    for (NodeId id = 0; id < graph.size(); ++id) {
      for (const NodeId operand : graph[id].operands) {
        consumers_[operand].push_back(id);
        ++uses_left_[operand];
      }
    }
  }

  // For each node, its new number.
  std::vector<NodeId> run() && {
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (moved_to_[id] < 0) emit_with_followers(id);
    }
    return std::move(moved_to_);
  }

 private:
  // It holds no elements of its own: it is a leaf, or a view of leaves.
  bool is_free(NodeId id) const {
    const auto is_leaf = [&](NodeId operand) { return graph_[operand].operands.empty(); };
    return graph_[id].op == ir::Op::view ? std::ranges::all_of(graph_[id].operands, is_leaf) : is_leaf(id);
  }

  // It is free, or is a few ops on free values that only one node needs, such as the start of a running sum.
  bool can_come_along(NodeId id, int depth = 0) const {
    constexpr int kMaxDepth = 4;
    const auto operand_can = [&](NodeId operand) { return can_come_along(operand, depth + 1); };
    return is_free(id) || (moved_to_[id] < 0 && depth < kMaxDepth && consumers_[id].size() == 1 &&
                           (is_elementwise(graph_[id].op) || graph_[id].op == ir::Op::view) &&
                           std::ranges::all_of(graph_[id].operands, operand_can));
  }

  // Such an operand comes with its first user, if it has not come yet.
  void emit(NodeId id) {
    for (const NodeId operand : graph_[id].operands) {
      if (moved_to_[operand] < 0) emit(operand);
    }
    moved_to_[id] = count_++;
    for (const NodeId operand : graph_[id].operands) --uses_left_[operand];
  }

  // Whether the node is ready, and is the last use of each computed operand, of which one has had other uses.
  bool should_follow(NodeId id) const {
    const ir::Node& node = graph_[id];
    if (moved_to_[id] >= 0 || !is_elementwise(node.op)) return false;
    bool frees_shared = false;
    for (const NodeId operand : node.operands) {
      // Only the last reader of a donated input can overwrite it.
      const auto* input = std::get_if<ir::Input>(&graph_[operand].attributes);
      if (input != nullptr && input->donated) return false;
      if (can_come_along(operand)) continue;
      if (moved_to_[operand] < 0) return false;
      if (graph_[operand].rank() == 0) continue;
      const auto own_uses = std::ranges::count(node.operands, operand);
      if (uses_left_[operand] != own_uses) return false;
      frees_shared |= std::ssize(consumers_[operand]) > own_uses;
    }
    return frees_shared;
  }

  void emit_with_followers(NodeId first) {
    std::vector<NodeId> candidates;
    const auto take = [&](NodeId id) {
      emit(id);
      candidates.insert(candidates.end(), consumers_[id].rbegin(), consumers_[id].rend());
      for (const NodeId operand : graph_[id].operands) {
        if (uses_left_[operand] > 0 && uses_left_[operand] <= 2)
          candidates.insert(candidates.end(), consumers_[operand].begin(), consumers_[operand].end());
      }
    };
    for (take(first); !candidates.empty();) {
      const NodeId id = candidates.back();
      candidates.pop_back();
      if (should_follow(id)) take(id);
    }
  }

  const ir::Graph& graph_;
  std::vector<absl::InlinedVector<NodeId, 2>> consumers_;
  std::vector<int> uses_left_;
  std::vector<NodeId> moved_to_;
  NodeId count_ = 0;
};

}  // namespace

ir::Graph shorten_live_ranges(ir::Graph graph) {
  const std::vector<NodeId> moved_to = Reorderer(graph).run();
  std::vector<ir::Node> nodes(graph.nodes.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    for (NodeId& operand : graph.nodes[id].operands) operand = moved_to[operand];
    nodes[moved_to[id]] = std::move(graph.nodes[id]);
  }
  graph.nodes = std::move(nodes);
  for (ir::Output& output : graph.outputs) output.node = moved_to[output.node];
  return graph;
}

}  // namespace plait::passes
