// Records the nodes of a Graph that have index expressions, as pending nodes.
//
// Pending nodes know only strided views, reshapes and pads. Whatever was decoded from one of those is
// recognized, so that it fuses and has a gradient as it did. Any other index is computed as a tensor, for a
// gather or a scatter.
#pragma once

#include <span>

#include <absl/container/flat_hash_map.h>

#include "frontend/errors.h"
#include "ir/graph/graph.h"

namespace plait::detail {

// What a graph's sizes and counters stand for, by their numbers.
class SizeBinding {
 public:
  void set(int size, Extent value) { values_.insert_or_assign(size, expression_of(value)); }
  bool has(int size) const { return values_.contains(size); }

  // Its variables stay.
  ir::Expr expr(const ir::Expr& of_graph) const;
  ir::Exprs exprs(std::span<const ir::Expr> of_graph) const;
  Extent extent(const ir::Expr& of_graph) const { return extent_of(expr(of_graph)); }
  Shape shape(const ir::Exprs& of_graph) const;

 private:
  absl::flat_hash_map<int, ir::Expr> values_;
};

// The node is a view, an update or one that has a Lookup, and its requirements hold. Its result is not empty.
Tensor inline_indexing(const Call& call, const ir::Graph& graph, const ir::Node& node,
                       const Tensors& operands, const SizeBinding& sizes);

}  // namespace plait::detail
