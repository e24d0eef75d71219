// The adjoint of a strided view: each element's gradient goes back to where the view read it.
#pragma once

#include "frontend/gradients/backward.h"
#include "frontend/record.h"

namespace plait::detail {

// The adjoint of a sliding window: element [i, j] of the last two axes is added at i * stride + j * dilation.
// The dtype is real.
Term overlap_added(const Term& windows, int64_t stride, int64_t dilation);

// Those along which a view of that shape stays at one element.
ir::VariableSet still_axes(const AffineView& view, const Shape& shape);

// The view is of the tape entry's input at that position. `gradient` is the view's, summed over the still
// axes and without them.
void add_through_view(Backward& backward, size_t position, AffineView view, ir::VariableSet still,
                      Term gradient);

// The same for a gradient that has the view's shape.
void add_view_gradient(Backward& backward, size_t position, const AffineView& view, const Term& gradient);

}  // namespace plait::detail
