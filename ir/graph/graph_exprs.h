// Every expression of a Graph, for changes that treat them all alike.
#pragma once

#include <utility>

#include <absl/functional/function_ref.h>

#include "ir/graph/graph.h"
#include "ir/graph/regions.h"

namespace plait::ir {

// Calls `visit(expr)` for those of a node, but not for those inside its regions.
template <class SomeNode, class Visit>
void for_each_own_expr(SomeNode& node, Visit visit) {
  const auto visit_all = [&](auto& exprs) {
    for (auto& expr : exprs) visit(expr);
  };
  visit_all(node.shape);
  if (auto* input = std::get_if<Input>(&node.attributes)) visit_all(input->strides);
  if (auto* placement = std::get_if<Placement>(&node.attributes)) visit_all(placement->base_index);
  if (auto* check = std::get_if<IndexCheck>(&node.attributes)) visit(check->extent);
  if (auto* lookup = std::get_if<Lookup>(&node.attributes)) {
    visit_all(lookup->index);
    visit_all(lookup->limits);
  }
  if (auto* map = std::get_if<IndexMap>(&node.attributes)) {
    visit_all(map->source_index);
    visit_all(map->conditions);
  }
  if (auto* loop = std::get_if<Iteration>(&node.attributes); loop != nullptr && loop->count)
    visit(*loop->count);
}

// Calls `visit(expr)`, in the order of the text form. It may change the expression.
inline void for_each_expr(Graph& graph, absl::FunctionRef<void(Expr&)> visit) {
  for (Node& node : graph.nodes) {
    for_each_own_expr(node, visit);
    for (Region* region : regions_of(node)) {
      Graph inner = **region;
      for_each_expr(inner, visit);
      *region = Region(std::move(inner));
    }
  }
  for (Output& output : graph.outputs) {
    for (Expr& stride : output.strides) visit(stride);
  }
}

}  // namespace plait::ir
