#include "passes/graph/mask_empty_views.h"

#include <array>
#include <optional>
#include <utility>

#include "ir/algebra/bounds.h"
#include "passes/graph/rewrite.h"

namespace plait::passes {
namespace {

// An axis that is just an axis of the source is left out: if it is empty, so is the source.
ir::VariableSet computed_axes(const ir::Node& view, const ir::Node& source) {
  const auto& map = view.as<ir::IndexMap>();
  ir::VariableSet seen;
  ir::VariableSet computed;
  for (int axis = 0; axis < source.rank(); ++axis) {
    const ir::Expr& index = map.source_index[axis];
    const std::optional<int> own = index.as_variable();
    if (!own || seen.contains(*own) || view.shape[*own] != source.shape[axis]) computed |= index.variables();
    seen |= index.variables();
  }
  for (const ir::Expr& condition : map.conditions) computed |= condition.variables();
  return computed;
}

}  // namespace

ir::Graph mask_empty_views(ir::Graph graph, ir::SizeOracle& sizes) {
  // Views compose only if they have the same fill.
  std::array<std::optional<ir::NodeId>, ir::kDTypes.size()> zeros;
  return rewrite(std::move(graph), [&](ir::Node node, ir::Graph& result) {
    if (node.op != ir::Op::view) return result.add(std::move(node));
    ir::Conditions& conditions = std::get<ir::IndexMap>(node.attributes).conditions;
    for (const int axis : computed_axes(node, result[node.operands[0]])) {
      if (!ir::Bounds(&sizes).proves_nonnegative(node.shape[axis] - 1))
        conditions.push_back(node.shape[axis] - 1);
    }
    if (!conditions.empty() && node.operands.size() == 1) {
      std::optional<ir::NodeId>& zero = zeros[static_cast<size_t>(node.dtype)];
      if (!zero) zero = result.add({ir::Op::constant, node.dtype, {}, {}, ir::Literal{node.dtype, 0}});
      node.operands.push_back(*zero);
    }
    return result.add(std::move(node));
  });
}

}  // namespace plait::passes
