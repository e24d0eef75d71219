#include "passes/control/strided_operands.h"

#include <algorithm>
#include <utility>

#include "ir/algebra/bounds.h"

namespace plait::passes {

using ir::Expr, ir::Op;

std::optional<StridedView> as_strided_view(const FlatGraph& flat, ir::NodeId id, ir::SizeOracle& sizes) {
  // Composing the indices of many reshapes could take exponential time.
  constexpr int kMaxComplexity = 256;
  const ir::Exprs& shape = flat[id].shape;
  const ir::Bounds bounds(shape, &sizes);
  ir::Exprs index;
  for (int axis = 0; axis < flat[id].rank(); ++axis) index.push_back(Expr::variable(axis));
  const auto always_holds = [&](const Expr& condition) {
    return bounds.proves_nonnegative(bounds.substitute(condition, index));
  };
  ir::NodeId base = id;
  for (; flat.is_free[base]; base = flat[base].operands.front()) {
    if (is_marker(flat[base].op)) continue;
    const auto* map = std::get_if<ir::IndexMap>(&flat[base].attributes);
    if (map == nullptr || !std::ranges::all_of(map->conditions, always_holds)) return std::nullopt;
    ir::Exprs source_index;
    for (const Expr& each : map->source_index) {
      source_index.push_back(bounds.substitute(each, index));
      if (source_index.back().complexity() > kMaxComplexity) return std::nullopt;
    }
    index = std::move(source_index);
  }
  const ir::Node& stored = flat[base];
  const bool is_in_memory = stored.op == Op::input || stored.op == Op::result;
  if (!is_in_memory && sizes.sample(product(stored.shape)) > sizes.sample(product(shape)))
    return std::nullopt;

  const auto* input = std::get_if<ir::Input>(&stored.attributes);
  const ir::Exprs strides = input != nullptr ? input->strides : row_major_strides(stored.shape);
  StridedOperand layout{.alignment = input != nullptr ? input->alignment : ir::kBufferAlignment};
  for (size_t axis = 0; axis < index.size(); ++axis)
    layout.offset = layout.offset + index[axis] * strides[axis];
  layout.offset = bounds.simplify(layout.offset);
  for (int axis = 0; axis < flat[id].rank(); ++axis) {
    const std::optional<Expr> stride = layout.offset.coefficient(axis);
    if (!stride || !stride->variables().empty()) return std::nullopt;
    layout.strides.push_back(*stride);
    layout.offset = layout.offset.substitute(axis, 0);
  }
  return StridedView{base, std::move(layout)};
}

}  // namespace plait::passes
