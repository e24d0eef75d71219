// Every expression of a Graph, for changes that treat them all alike.
#pragma once

#include "ir/graph/graph.h"

namespace plait::ir {

// Calls `visit(expr)`, in the order of the text form. It may change the expression unless the graph is const.
template <class SomeGraph, class Visit>
void for_each_expr(SomeGraph& graph, Visit visit) {
  const auto visit_all = [&](auto& exprs) {
    for (auto& expr : exprs) visit(expr);
  };
  for (auto& node : graph.nodes) {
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
  }
  for (auto& output : graph.outputs) visit_all(output.strides);
}

}  // namespace plait::ir
