#include <algorithm>
#include <functional>
#include <numeric>

#include <plait/views.h>

#include "frontend/errors.h"
#include "frontend/ops/operands.h"
#include "frontend/ops/view_builder.h"
#include "frontend/record.h"

namespace plait {
namespace {

using detail::Call, detail::ExtentList, detail::ViewBuilder, detail::describe;

// The shape with its -1 filled in. Throws unless it holds the elements of x.
Shape resolve_shape(const Call& call, const Tensor& x, const Shape& shape) {
  const auto refuse = [&](const char* reason) {
    call.fail<ShapeError>("cannot give ", describe(x), " the shape ", describe(shape), ": ", reason);
  };
  ExtentList extents(shape.begin(), shape.end());
  if (std::ranges::count(extents, -1) > 1) refuse("only one extent may be -1");
  if (std::ranges::any_of(extents, [](int64_t extent) { return extent < -1; }))
    refuse("an extent is negative");
  auto* const inferred = std::ranges::find(extents, -1);
  if (inferred != extents.end()) *inferred = 1;
  int64_t count = call.check_shape(Shape(extents), x.dtype());
  if (inferred != extents.end()) {
    if (count == 0) refuse("beside an extent of 0, the -1 could be anything");
    *inferred = x.numel() / count;
    count *= *inferred;
  }
  if (count != x.numel()) refuse("the numbers of elements differ");
  return {extents};
}

Tensor swap_axes(const Call& call, const Tensor& x, int first, int second) {
  ViewBuilder view(call, x);
  for (int axis = 0; axis < x.ndim(); ++axis) {
    view.keep(axis == first || axis == second ? first + second - axis : axis);
  }
  return view.finish();
}

}  // namespace

Tensor reshape(Arg x, const Shape& shape) {
  const Call call{"reshape", x.caller()};
  const Tensor& source = call.defined(x.tensor());
  return detail::record_reshape(source, resolve_shape(call, source, shape));
}

Tensor view(Arg x, const Shape& shape) {
  const Call call{"view", x.caller()};
  const Tensor& source = call.defined(x.tensor());
  const Shape resolved = resolve_shape(call, source, shape);
  if (!detail::can_reshape_by_strides(source, resolved)) {
    call.fail<ShapeError>("no strides give ", describe(source), " with strides ", describe(source.strides()),
                          " the shape ", describe(resolved), ": use reshape");
  }
  return detail::record_reshape(source, resolved);
}

Tensor flatten(Arg x, int first, int last) {
  const Call call{"flatten", x.caller()};
  const Tensor& source = call.defined(x.tensor());
  // Rank 0 is flattened as if it had one axis.
  const int added = source.ndim() == 0 ? 1 : 0;
  const int from = call.axis(source, first, added);
  const int to = call.axis(source, last, added) + 1 - added;
  if (to + added <= from)
    call.fail<ShapeError>("axis ", first, " comes after axis ", last, " in ", describe(source));
  const Shape& shape = source.shape();
  ExtentList extents(shape.begin(), shape.begin() + from);
  extents.push_back(std::accumulate(shape.begin() + from, shape.begin() + to, int64_t{1}, std::multiplies()));
  extents.insert(extents.end(), shape.begin() + to, shape.end());
  return detail::record_reshape(source, Shape(extents));
}

Tensor permute(Arg x, const Axes& axes) {
  const Call call{"permute", x.caller()};
  const Tensor& source = x.tensor();
  ViewBuilder view(call, source);
  if (call.axes(source, axes).size() != source.ndim()) {
    call.fail<ShapeError>(describe(axes), " does not name every axis of ", describe(source));
  }
  for (const int64_t axis : axes) view.keep(call.axis(source, axis));
  return view.finish();
}

Tensor transpose(Arg x, int first, int second) {
  const Call call{"transpose", x.caller()};
  const Tensor& source = call.defined(x.tensor());
  return swap_axes(call, source, call.axis(source, first), call.axis(source, second));
}

Tensor t(Arg x) {
  const Call call{"t", x.caller()};
  const Tensor& source = call.defined(x.tensor());
  if (source.ndim() < 2) call.fail<ShapeError>(describe(source), " has fewer than two axes");
  return swap_axes(call, source, source.ndim() - 2, source.ndim() - 1);
}

Tensor narrow(Arg x, int axis, Extent start, Extent length) {
  const Call call{"narrow", x.caller()};
  const Tensor& source = call.defined(x.tensor());
  const int along = call.axis(source, axis);
  const int64_t extent = source.shape()[along];
  const int64_t first = start.value() + (start.value() < 0 ? extent : 0);
  if (first < 0 || length.value() < 0 || length.value() > extent - first) {
    call.fail<IndexError>("axis ", axis, " of ", describe(source), " does not have ", length.value(),
                          " elements from ", start.value());
  }
  return slice_axis(call, source, along, Slice(first, first + length.value()));
}

Tensor slice(Arg x, int axis, std::optional<Extent> start, std::optional<Extent> stop, int64_t step) {
  const Call call{"slice", x.caller()};
  const Tensor& source = call.defined(x.tensor());
  return slice_axis(call, source, call.axis(source, axis), Slice(start, stop, step));
}

Tensor squeeze(Arg x, const Axes& axes) {
  const Call call{"squeeze", x.caller()};
  const Tensor& source = x.tensor();
  ViewBuilder view(call, source);
  const ir::VariableSet dropped = call.axes(source, axes);
  for (int axis = 0; axis < source.ndim(); ++axis) {
    if (!dropped.contains(axis)) {
      view.keep(axis);
    } else if (source.shape()[axis] != 1) {
      call.fail<ShapeError>("axis ", axis, " of ", describe(source), " does not have extent 1");
    }
  }
  return view.finish();
}

Tensor unsqueeze(Arg x, int axis) {
  const Call call{"unsqueeze", x.caller()};
  const Tensor& source = call.defined(x.tensor());
  return insert_axis(call, source, call.axis(source, axis, 1));
}

Tensor expand(Arg x, const Shape& shape) {
  const Call call{"expand", x.caller()};
  const Tensor& source = call.defined(x.tensor());
  ExtentList extents(shape.begin(), shape.end());
  const int shared = std::min(source.ndim(), static_cast<int>(shape.size()));
  for (int axis = -shared; axis < 0; ++axis) {
    if (shape[axis] == -1) extents.end()[axis] = source.shape()[axis];
  }
  return broadcast_view(call, source, Shape(extents));
}

Tensor broadcast_to(Arg x, const Shape& shape) {
  return broadcast_view(Call{"broadcast_to", x.caller()}, x.tensor(), shape);
}

Shape broadcast_shapes(const Shape& a, const Shape& b, Caller caller) {
  const Call call{"broadcast_shapes", caller};
  std::optional<Shape> shape = detail::broadcast(a, b);
  if (!shape)
    call.fail<ShapeError>("cannot broadcast ", describe(a), " with ", describe(b), ": ",
                          detail::describe_mismatch(a, b));
  call.check_shape(*shape, u8);
  return *std::move(shape);
}

Tensor flip(Arg x, const Axes& axes) {
  const Call call{"flip", x.caller()};
  const Tensor& source = x.tensor();
  ViewBuilder view(call, source);
  const ir::VariableSet flipped = call.axes(source, axes);
  for (int axis = 0; axis < source.ndim(); ++axis)
    view.slice(axis, Slice(none, none, flipped.contains(axis) ? -1 : 1));
  return view.finish();
}

Tensor unfold(Arg x, int axis, int64_t size, int64_t step) {
  const Call call{"unfold", x.caller()};
  const Tensor& source = x.tensor();
  ViewBuilder view(call, source);
  const int along = call.axis(source, axis);
  const int64_t extent = source.shape()[along];
  if (size < 0 || size > extent || step <= 0) {
    call.fail<ShapeError>("axis ", axis, " of ", describe(source), " has no windows of size ", size,
                          " and step ", step);
  }
  view.keep(0, along);
  view.walk(along, call.add((extent - size) / step, 1), step);
  view.keep(along + 1, source.ndim());
  view.walk(along, size);
  return view.finish();
}

Tensor diagonal(Arg x, int64_t offset, int row_axis, int column_axis) {
  const Call call{"diagonal", x.caller()};
  const Tensor& source = x.tensor();
  ViewBuilder view(call, source);
  const ir::VariableSet both = call.axes(source, {row_axis, column_axis});
  for (const int axis : ir::VariableSet::below(source.ndim()) - both) view.keep(axis);

  const int row = call.axis(source, row_axis);
  const int column = call.axis(source, column_axis);
  const int64_t rows = source.shape()[row];
  const int64_t columns = source.shape()[column];
  const int64_t first_row = -std::clamp<int64_t>(offset, -rows, 0);
  const int64_t first_column = std::clamp<int64_t>(offset, 0, columns);
  const int64_t length = std::min(rows - first_row, columns - first_column);
  if (length > 0) {
    view.start_at(row, first_row);
    view.start_at(column, first_column);
  }
  view.walk(row, length);
  view.also_walk(column);
  return view.finish();
}

Tensor contiguous(Arg x) {
  const Tensor& source = Call{"contiguous", x.caller()}.defined(x.tensor());
  return source.is_contiguous() ? source : detail::record_copy(source);
}

}  // namespace plait
