// Unpooling is a scatter into zeros.
#include <utility>

#include "frontend/ops/pooling.h"
#include "frontend/ops/selection.h"

namespace plait {
namespace {

using detail::Call, detail::describe, detail::window_option, detail::Term;

Shape unpooled_shape(const Term& x, int rank, const Shape& window, const UnpoolOptions& options) {
  const Call& call = x.call();
  const Shape& given = options.output_size;
  if (!given.empty() && std::ssize(given) != rank && given.size() != x.shape().size()) {
    call.fail<ShapeError>("the output_size ", describe(given), " must give the last ", rank,
                          " extents of the result, or all ", x.shape().size());
  }
  detail::ExtentList extents = detail::extents_of(x.shape());
  for (int k = 0; k < rank; ++k) {
    const Extent size = window_option(call, "window", window, k, rank, 1);
    const Extent stride =
        options.stride.empty() ? size : window_option(call, "stride", options.stride, k, rank, 1);
    const Extent padding = window_option(call, "padding", options.padding, k, rank, 0);
    Extent& extent = extents.end()[k - rank];
    extent = given.empty() ? call.add(call.multiply(extent - 1, stride), size) - call.multiply(padding, 2)
                           : given.extent(k - rank);
  }
  Shape shape(extents);
  call.check_shape(shape, x.dtype());
  return shape;
}

Tensor unpooled(const Term& x, const Tensor& indices, int rank, const Shape& window,
                const UnpoolOptions& options) {
  const Call& call = x.call();
  if (x.tensor().ndim() < rank) call.fail<ShapeError>(describe(x.tensor()), " has too few axes");
  bool fits = call.defined(indices).ndim() == x.tensor().ndim();
  for (int axis = 0; fits && axis < indices.ndim(); ++axis)
    fits = call.agree(indices.extent(axis), x.shape().extent(axis));
  if (!fits)
    call.fail<ShapeError>("the indices ", describe(indices), " do not have the shape of ",
                          describe(x.tensor()));

  const Shape shape = unpooled_shape(x, rank, window, options);
  const int axis = x.tensor().ndim() - rank;
  Tensor result = with_last_axes_joined(x.constant(0, shape), rank).copy().tensor();
  detail::ViewBuilder view(call, result);
  view.keep(0, axis);
  for (int k = 0; k < rank; ++k) view.broadcast(x.shape().extent(axis + k));
  detail::Selection(call, view, {{checked_indices(call, indices, result, axis), axis, indices.ndim()}})
      .scatter(ir::Op::scatter, result, x.tensor());
  return detail::record_reshape(result, shape, call.caller);
}

}  // namespace

Tensor max_unpool1d(Arg x, const Tensor& indices, const Shape& window, const UnpoolOptions& options) {
  return unpooled({"max_unpool1d", x}, indices, 1, window, options);
}

Tensor max_unpool2d(Arg x, const Tensor& indices, const Shape& window, const UnpoolOptions& options) {
  return unpooled({"max_unpool2d", x}, indices, 2, window, options);
}

Tensor max_unpool3d(Arg x, const Tensor& indices, const Shape& window, const UnpoolOptions& options) {
  return unpooled({"max_unpool3d", x}, indices, 3, window, options);
}

}  // namespace plait
