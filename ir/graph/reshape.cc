#include "ir/graph/reshape.h"

#include <algorithm>

namespace plait::ir {

ReshapedAxes::ReshapedAxes(const Exprs& shape, const Exprs& source)
    : leading(static_cast<int>(std::ranges::mismatch(shape, source).in1 - shape.begin())),
      trailing(static_cast<int>(
          std::mismatch(shape.rbegin(), shape.rend() - leading, source.rbegin(), source.rend() - leading)
              .first -
          shape.rbegin())) {}

Exprs reshape_index(const Exprs& shape, const Exprs& source) {
  const ReshapedAxes axes(shape, source);
  const auto rank = static_cast<int>(shape.size());
  Expr flat;
  for (int axis = axes.leading; axis < rank - axes.trailing; ++axis)
    flat = flat * shape[axis] + Expr::variable(axis);

  Exprs index;
  for (int axis = 0; axis < axes.leading; ++axis) index.push_back(Expr::variable(axis));
  const std::span<const Expr> changed = axes.changed(source);
  const Exprs strides = row_major_strides(changed);
  // The first of these is already in range, and needs no modulo.
  for (size_t axis = 0; axis < changed.size(); ++axis)
    index.push_back(axis == 0 ? floor_div(flat, strides[0])
                              : mod(floor_div(flat, strides[axis]), changed[axis]));
  for (int axis = rank - axes.trailing; axis < rank; ++axis) index.push_back(Expr::variable(axis));
  return index;
}

}  // namespace plait::ir
