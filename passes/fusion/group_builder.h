// Grows groups: records the uses of nodes, and passes a use on to the operands of a node computed there.
#pragma once

#include <tuple>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "passes/fusion/groups.h"
#include "passes/fusion/products.h"

namespace plait::passes {

class GroupBuilder {
 public:
  GroupBuilder(const ir::Graph& graph, ir::SizeOracle& sizes);

  const Fusion& fusion() const { return fusion_; }
  const Use& use(UseId id) const { return fusion_.uses[id]; }
  const Position& position(const Use& use) const { return fusion_.positions[use.position]; }
  const LoopOrder& loops(const Use& use) const { return fusion_.groups[use.group].loops; }
  const absl::InlinedVector<UseId, 2>& uses_of(ir::NodeId node) const { return uses_of_[node]; }
  const std::vector<ProductRole>& roles() const { return roles_; }
  double weight(int group) const { return fusion_.groups[group].weight; }
  // A full group takes no more stores. It goes on taking in operands until few are live, and is then cut
  // there.
  bool is_full(int group) const;
  bool is_cut(int group) const { return frontiers_[group].is_cut; }
  // The fuser is about to decide on the node, whose uses are all known. `work` is that behind each element.
  void visit(ir::NodeId node, double work);

  Group& group(int id) { return fusion_.groups[id]; }
  int add_buffer(ir::PlanBuffer buffer);
  void set_ordering(int group, ir::NodeId node);
  int add_group(const Exprs& shape, std::string_view reason);
  // The node has the group's shape. If it `is_placed`, the fuser has already visited it.
  UseId use_at_root(ir::NodeId node, int group, bool is_placed = false);
  // The group has the shape of the scatter's values. The result is computed, and stands for each value on
  // its way.
  UseId scatter_at_root(ir::NodeId scatter, int group);

  void compute(UseId id);
  void load(UseId id, int buffer);
  // The use's variables run over its node once. The buffer is that of `whole`.
  void store(UseId id, int buffer, const Expr& offset, const Exprs& strides, ir::NodeId whole,
             const Reason& reason);

  Fusion finish() && { return std::move(fusion_); }

 private:
  void add_work(const Use& use, double cost);
  bool is_computed(ir::NodeId node) const;
  int intern(Position position);
  UseId want(ir::NodeId node, int group, int position, VariableSet around);
  // The operand of a view or a concat, wanted where the use's conditions and `more` hold.
  UseId want_where(const Use& use, ir::NodeId operand, Exprs index, const Conditions& more);
  void pass_to_view(Use& use, const ir::Node& node);
  void pass_to_concat(Use& use, const ir::Node& node);
  void pass_to_lookup(Use& use, const ir::Node& node);
  void pass_to_fourier(Use& use, const ir::Node& node);
  void pass_to_reduce(Use& use, const ir::Node& node);

  const ir::Graph& graph_;
  ir::SizeOracle& sizes_;
  std::vector<ProductRole> roles_;
  Fusion fusion_;
  struct Frontier {
    int live = 0;  // computed nodes that the group wants, and that are not placed yet
    bool is_cut = false;
  };
  std::vector<Frontier> frontiers_;  // for each group
  std::vector<absl::InlinedVector<UseId, 2>> uses_of_;
  absl::flat_hash_map<Position, int> position_ids_;
  absl::flat_hash_map<std::tuple<ir::NodeId, int, int>, UseId> use_ids_;
};

// The sum of index * stride over the axes.
Expr flat_index(const Exprs& index, const Exprs& strides, const ir::Bounds& bounds);

}  // namespace plait::passes
