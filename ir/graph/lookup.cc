#include "ir/graph/lookup.h"

#include <algorithm>

#include "ir/graph/regions.h"

namespace plait::ir {

std::optional<int> status_word(const Node& node) {
  if (const auto* check = std::get_if<IndexCheck>(&node.attributes)) return check->word;
  const auto* linalg = std::get_if<Linalg>(&node.attributes);
  return linalg != nullptr ? linalg->word : std::nullopt;
}

int status_words(const Graph& graph) {
  int count = 0;
  for (const Node& node : graph.nodes) {
    for_each_nested_node(node, [&](const Node& each, auto /*counters*/) {
      count = std::max(count, status_word(each).value_or(-1) + 1);
    });
  }
  return count;
}

const Exprs& domain_of(const Graph& graph, const Node& node) {
  return is_scatter(node.op) ? graph[node.operands[1]].shape : node.shape;
}

Exprs variable_extents(const Graph& graph, const Node& node) {
  Exprs extents = domain_of(graph, node);
  const Exprs& limits = node.as<Lookup>().limits;
  extents.insert(extents.end(), limits.begin(), limits.end());
  return extents;
}

std::span<const NodeId> index_operands(const Node& node) {
  return std::span(node.operands).subspan(node.op == Op::gather ? 1 : 2);
}

VariableSet independent_axes(const Graph& graph, const Node& node) {
  VariableSet axes;
  for (const Expr& index : node.as<Lookup>().index) axes |= index.variables();
  return axes & VariableSet::below(static_cast<int>(domain_of(graph, node).size()));
}

bool is_linear_in(const Expr& index, int variable) {
  const std::optional<Expr> step = index.coefficient(variable);
  return step && step->variables().empty();
}

}  // namespace plait::ir
