// The index of a view that reshapes its source.
#pragma once

#include <span>

#include "ir/algebra/expr.h"

namespace plait::ir {

// Axes that stay as they are, at either end, keep their own positions. The simplifier could not find that out
// if the other extents are unrelated size parameters.
struct ReshapedAxes {
  ReshapedAxes(const Exprs& shape, const Exprs& source);
  // The other extents of either shape.
  std::span<const Expr> changed(const Exprs& shape) const {
    return std::span(shape).subspan(leading, shape.size() - leading - trailing);
  }

  int leading;
  int trailing;
};

// For each axis of the source. It gives the elements in row-major order.
Exprs reshape_index(const Exprs& shape, const Exprs& source);

}  // namespace plait::ir
