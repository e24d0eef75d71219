// Whether a node may be computed where it is used, and whether that pays. Each refusal has its reason.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "passes/cost/chunking.h"
#include "passes/cost/node_costs.h"
#include "passes/fusion/group_builder.h"

namespace plait::passes {

using Refusal = std::optional<Reason>;

// A concat of more parts is stored part by part: inside a kernel, every element would pay for every part.
inline constexpr size_t kMaxInlineParts = 8;

class InliningPolicy {
 public:
  InliningPolicy(const ir::Graph& graph, const GroupBuilder& groups, const ir::Target& target,
                 ir::SizeOracle& sizes);

  // To compute the node at every one of these uses of it.
  Refusal refusal(ir::NodeId node, std::span<const UseId> uses) const;
  // The same, whatever it costs.
  Refusal illegal(ir::NodeId node, std::span<const UseId> uses) const;
  // Whether a node that one kernel loads should still be computed at these uses in later ones. A pipeline can
  // then stage it.
  bool is_cheaper_than_memory(ir::NodeId id, std::span<const UseId> uses) const;

  const NodeCost& cost(ir::NodeId node) const { return costs_[node]; }

  // Whether computing a reduction at the use leaves its kernel too few tasks, whatever its work.
  bool serializes(const Use& use) const;
  // Whether the use runs over its node once, in order, in loops where a store costs nothing else.
  bool can_store_at(UseId id) const;
  // Whether a node with the group's shape gains by being stored in the same loops as `sibling`.
  bool can_share_loops(ir::NodeId node, ir::NodeId sibling, int group) const;
  // Whether an update's value or indices may read the memory that the update would overwrite.
  bool may_overlap(const ir::Node& update, ir::NodeId operand) const;

 private:
  Refusal unprofitable(ir::NodeId node, std::span<const UseId> uses) const;
  // Whether the use's kernel could be arranged around the product that the node is, or follows.
  bool can_host_product(const Use& use) const;
  // Whether these uses are in one kernel, which could yet be arranged around a transform.
  bool leave_room_for_transform(ir::NodeId id, std::span<const UseId> uses) const;
  // Whether that kernel can compute the transform at all of them, and each line at most once.
  bool can_host_transform(ir::NodeId id, std::span<const UseId> uses) const;
  // How often an operand of the kernel's product would be computed, if the use is one.
  std::optional<double> iterations_in_product(const Use& use) const;
  // For each element.
  double price_of_storing(ir::NodeId id) const;
  bool is_reduction_loop(const ir::Node& node) const;
  // Whether there are too few tasks, if something stands in just the loops that the use depends on.
  bool leaves_few_tasks(const Use& use) const;
  // Such as "it is read by 9 shifted views and costs 31 ops".
  std::string describe_uses(std::span<const UseId> uses, double work) const;
  // Whether the kernel still has tasks enough if `elements`, which each cost `work`, are hoisted to the use's
  // own loops.
  bool keeps_parallelism(const Use& use, double elements, double work) const;
  // Whether the kernel has few tasks, and already has as much work as that suits.
  bool is_serial_and_full(int group) const;

  const ir::Graph& graph_;
  const GroupBuilder& groups_;
  ir::SizeOracle& sizes_;
  Chunking chunking_;
  double price_of_staging_;
  bool is_on_cpu_;
  std::vector<NodeCost> costs_;
};

}  // namespace plait::passes
