#include "passes/graph/factor_windows.h"

#include <optional>

#include "passes/graph/rewrite.h"

namespace plait::passes {
namespace {

using ir::Expr;

// How many steps along `fine` make one along `coarse`, if the runs along `fine` overlap and so leave no gap.
std::optional<int64_t> overlap_of(const ir::Node& input, int coarse, int fine) {
  const ir::Exprs& strides = input.as<ir::Input>().strides;
  if (strides[fine] == 0 || input.shape[coarse] == 1 || input.shape[fine] == 1) return std::nullopt;
  if (strides[coarse] == strides[fine]) return 1;
  const int64_t steps = strides[fine].is_constant()
                            ? strides[coarse].as_constant().value_or(0) / strides[fine].constant_term()
                            : 0;
  const bool overlaps = steps > 1 && steps < input.shape[fine].as_constant().value_or(0) &&
                        strides[coarse] == strides[fine] * steps;
  return overlaps ? std::optional(steps) : std::nullopt;
}

}  // namespace

ir::Graph factor_windows(ir::Graph graph) {
  // A look-up takes its source from memory as it is.
  std::vector<bool> is_looked_up(graph.input_count);
  for (const ir::Node& node : graph.nodes) {
    if (!std::holds_alternative<ir::Lookup>(node.attributes)) continue;
    if (const auto* input = std::get_if<ir::Input>(&graph[node.operands[0]].attributes))
      is_looked_up[input->index] = true;
  }
  return rewrite(std::move(graph), [&](ir::Node node, ir::Graph& result) {
    if (node.op != ir::Op::input || is_looked_up[node.as<ir::Input>().index])
      return result.add(std::move(node));
    const ir::Exprs shape = node.shape;
    ir::Exprs index;
    for (int axis = 0; axis < node.rank(); ++axis)
      index.push_back(shape[axis] == 1 ? Expr(0) : Expr::variable(axis));
    for (int coarse = node.rank() - 1; coarse >= 0; --coarse) {
      for (int fine = 0; fine < node.rank(); ++fine) {
        const std::optional<int64_t> steps = fine == coarse ? std::nullopt : overlap_of(node, coarse, fine);
        if (!steps) continue;
        index[fine] = index[fine] + std::exchange(index[coarse], 0) * *steps;
        node.shape[fine] = node.shape[fine] + (std::exchange(node.shape[coarse], 1) - 1) * *steps;
      }
    }
    if (node.shape == shape) return result.add(std::move(node));
    const ir::DType dtype = node.dtype;
    return result.add(
        {ir::Op::view, dtype, shape, {result.add(std::move(node))}, ir::IndexMap{std::move(index), {}}});
  });
}

}  // namespace plait::passes
