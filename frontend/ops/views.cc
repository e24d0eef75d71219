#include <algorithm>
#include <functional>
#include <limits>
#include <numeric>
#include <vector>

#include <plait/views.h>

#include "frontend/errors.h"
#include "frontend/ops/operands.h"
#include "frontend/ops/view_builder.h"
#include "frontend/record.h"

namespace plait {
namespace {

using detail::Call, detail::ExtentList, detail::ViewBuilder, detail::describe, detail::element_count,
    detail::same;

// Extents that both shapes have are cancelled first, which dividing sums of names would not do.
Extent missing_extent(const Call& call, const Shape& from, const ExtentList& others) {
  ExtentList above = detail::extents_of(from);
  Extent divisor = 1;
  for (const Extent extent : others) {
    auto* const twin = std::ranges::find_if(above, [&](Extent other) { return same(other, extent); });
    if (twin != above.end()) {
      above.erase(twin);
    } else {
      divisor = divisor * extent;
    }
  }
  call.require<ShapeError>(divisor - 1,
                           [] { return std::string("beside an extent of 0, the -1 could be anything"); });
  return element_count(Shape(above)) / divisor;
}

// The shape with its -1 filled in. Throws unless it holds the elements of x.
Shape resolve_shape(const Call& call, const Tensor& x, const Shape& shape) {
  const auto because = [&](const char* reason) {
    return [&, reason] {
      return absl::StrCat("cannot give ", describe(x), " the shape ", describe(shape), ": ", reason);
    };
  };
  const auto refuse = [&](const char* reason) { call.fail<ShapeError>(because(reason)()); };
  ExtentList extents = detail::extents_of(shape);
  const auto is_open = [](Extent extent) { return same(extent, -1); };
  if (std::ranges::count_if(extents, is_open) > 1) refuse("only one extent may be -1");
  if (std::ranges::any_of(extents, [](Extent extent) { return extent.is_number() && extent.value() < -1; }))
    refuse("an extent is negative");
  auto* const inferred = std::ranges::find_if(extents, is_open);
  if (inferred != extents.end()) *inferred = 1;
  Extent count = call.check_shape(Shape(extents), x.dtype());
  if (inferred != extents.end()) {
    if (same(count, 0)) refuse("beside an extent of 0, the -1 could be anything");
    *inferred = missing_extent(call, detail::shape_of(x), extents);
    count = count * *inferred;
  }
  const Extent own = element_count(detail::shape_of(x));
  // If one is plainly the larger, they could be equal only with no elements.
  const auto is_larger = [](Extent a, Extent b) {
    return detail::is_nonnegative(a - b) == detail::Certainty::always;
  };
  if (!same(count, own) && !detail::may_agree(count, own) && (is_larger(count, own) || is_larger(own, count)))
    refuse("the numbers of elements differ");
  call.require_equal<ShapeError>(count, own, because("the numbers of elements differ"));
  return Shape(extents);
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
  return detail::record_reshape(source, resolve_shape(call, source, shape), call.caller);
}

Tensor view(Arg x, const Shape& shape) {
  const Call call{"view", x.caller()};
  const Tensor& source = call.defined(x.tensor());
  const Shape resolved = resolve_shape(call, source, shape);
  if (!detail::can_reshape_by_strides(source, resolved)) {
    call.fail<ShapeError>("no strides give ", describe(source), " with strides ", describe(source.strides()),
                          " the shape ", describe(resolved), ": use reshape");
  }
  return detail::record_reshape(source, resolved, call.caller);
}

Tensor flatten(Arg x, Axis first, Axis last) {
  const Call call{"flatten", x.caller()};
  const Tensor& source = call.defined(x.tensor());
  // Rank 0 is flattened as if it had one axis.
  const int added = source.ndim() == 0 ? 1 : 0;
  const int from = call.axis(source, first, added);
  const int to = call.axis(source, last, added) + 1 - added;
  if (to + added <= from)
    call.fail<ShapeError>("axis ", int{first}, " comes after axis ", int{last}, " in ", describe(source));
  ExtentList extents = detail::extents_of(detail::shape_of(source));
  const Extent merged =
      std::accumulate(extents.begin() + from, extents.begin() + to, Extent(1), std::multiplies());
  extents.insert(extents.erase(extents.begin() + from, extents.begin() + to), merged);
  return detail::record_reshape(source, Shape(extents), call.caller);
}

Tensor permute(Arg x, const Axes& axes) {
  const Call call{"permute", x.caller()};
  const Tensor& source = x.tensor();
  ViewBuilder view(call, source);
  if (call.axes(source, axes).size() != source.ndim()) {
    call.fail<ShapeError>(describe(std::span(axes.begin(), axes.end())), " does not name every axis of ",
                          describe(source));
  }
  for (const int64_t axis : axes) view.keep(call.axis(source, axis));
  return view.finish();
}

Tensor transpose(Arg x, Axis first, Axis second) {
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

Tensor narrow(Arg x, Axis axis, Extent start, Extent length) {
  const Call call{"narrow", x.caller()};
  const Tensor& source = call.defined(x.tensor());
  const int along = call.axis(source, axis);
  const auto complaint = [&] {
    return absl::StrCat("axis ", int{axis}, " of ", describe(source), " does not have ", describe(length),
                        " elements from ", describe(start));
  };
  const Extent extent = detail::shape_of(source).extent(along);
  const Extent first = detail::from_start(start, extent);
  call.require<IndexError>(first, complaint);
  call.require<IndexError>(length, complaint);
  call.require<IndexError>(extent - first, complaint);
  call.require<IndexError>(extent - first - length, complaint);
  return narrow_view(call, source, along, first, length);
}

Tensor slice(Arg x, Axis axis, std::optional<Extent> start, std::optional<Extent> stop, int64_t step) {
  const Call call{"slice", x.caller()};
  const Tensor& source = call.defined(x.tensor());
  return slice_axis(call, source, call.axis(source, axis), Slice(start, stop, step));
}

Tensor squeeze(Arg x) {
  const Call call{"squeeze", x.caller()};
  const Tensor& source = call.defined(x.tensor());
  std::vector<int> axes;
  for (int axis = 0; axis < source.ndim(); ++axis) {
    const Extent extent = source.extent(axis);
    if (!extent.is_number()) {
      call.fail<ShapeError>("axis ", axis, " of ", describe(source),
                            " may have extent 1 in some calls only: list the axes to remove");
    }
    if (extent.value() == 1) axes.push_back(axis);
  }
  return squeeze(x, axes);
}

Tensor squeeze(Arg x, const Axes& axes) {
  const Call call{"squeeze", x.caller()};
  const Tensor& source = x.tensor();
  ViewBuilder view(call, source);
  const ir::VariableSet dropped = call.axes(source, axes);
  for (int axis = 0; axis < source.ndim(); ++axis) {
    if (!dropped.contains(axis)) {
      view.keep(axis);
    } else if (!call.agree(detail::shape_of(source).extent(axis), 1)) {
      call.fail<ShapeError>("axis ", axis, " of ", describe(source), " does not have extent 1");
    }
  }
  return view.finish();
}

Tensor unsqueeze(Arg x, Axis axis) {
  const Call call{"unsqueeze", x.caller()};
  const Tensor& source = call.defined(x.tensor());
  return insert_axis(call, source, call.axis(source, axis, 1));
}

Tensor expand(Arg x, const Shape& shape) {
  const Call call{"expand", x.caller()};
  const Tensor& source = call.defined(x.tensor());
  ExtentList extents = detail::extents_of(shape);
  const int shared = std::min(source.ndim(), static_cast<int>(shape.size()));
  for (int axis = -shared; axis < 0; ++axis) {
    if (same(shape.extent(axis), -1)) extents.end()[axis] = detail::shape_of(source).extent(axis);
  }
  return broadcast_view(call, source, Shape(extents));
}

Tensor broadcast_to(Arg x, const Shape& shape) {
  return broadcast_view(Call{"broadcast_to", x.caller()}, x.tensor(), shape);
}

Shape broadcast_shapes(const Shape& a, const Shape& b, Caller caller) {
  const Call call{"broadcast_shapes", caller};
  std::optional<Shape> shape = broadcast(call, a, b);
  if (!shape)
    call.fail<ShapeError>("cannot broadcast ", describe(a), " with ", describe(b), ": ",
                          describe_mismatch(call, a, b));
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

Tensor unfold(Arg x, Axis axis, int64_t size, int64_t step) {
  const Call call{"unfold", x.caller()};
  const Tensor& source = x.tensor();
  ViewBuilder view(call, source);
  const int along = call.axis(source, axis);
  const Extent extent = detail::shape_of(source).extent(along);
  call.require<ShapeError>(size < 0 || step <= 0 ? -1 : extent - size, [&] {
    return absl::StrCat("axis ", int{axis}, " of ", describe(source), " has no windows of size ", size,
                        " and step ", step);
  });
  view.keep(0, along);
  view.map_axis(along, call.add((extent - size) / step, 1), step);
  view.keep(along + 1, source.ndim());
  view.map_axis(along, size);
  return view.finish();
}

Tensor diagonal(Arg x, int64_t offset, Axis row_axis, Axis column_axis) {
  const Call call{"diagonal", x.caller()};
  const Tensor& source = x.tensor();
  ViewBuilder view(call, source);
  const ir::VariableSet both = call.axes(source, {row_axis, column_axis});
  for (const int axis : ir::VariableSet::below(source.ndim()) - both) view.keep(axis);

  const int row = call.axis(source, row_axis);
  const int column = call.axis(source, column_axis);
  const Extent rows = detail::shape_of(source).extent(row);
  const Extent columns = detail::shape_of(source).extent(column);
  const Extent first_row =
      detail::min(-std::clamp(offset, -std::numeric_limits<int64_t>::max(), int64_t{0}), rows);
  const Extent first_column = detail::min(std::max<int64_t>(offset, 0), columns);
  const Extent length = detail::min(rows - first_row, columns - first_column);
  if (!same(length, 0)) {
    view.start_at(row, first_row);
    view.start_at(column, first_column);
  }
  view.map_axis(row, length);
  view.also_map_axis(column);
  return view.finish();
}

Tensor contiguous(Arg x) {
  const Tensor& source = Call{"contiguous", x.caller()}.defined(x.tensor());
  return detail::is_packed(source) ? source : detail::record_copy(source, x.caller());
}

Tensor moveaxis(Arg x, const Axes& source, const Axes& destination) {
  const Call call{"moveaxis", x.caller()};
  const Tensor& given = x.tensor();
  ViewBuilder view(call, given);
  if (source.size() != destination.size())
    call.fail<ShapeError>("there are ", destination.size(), " places for ", source.size(), " axes");
  ir::VariableSet staying = ir::VariableSet::below(given.ndim()) - call.axes(given, source);
  const ir::VariableSet places = call.axes(given, destination);
  for (int place = 0; place < given.ndim(); ++place) {
    const auto is_here = [&](int64_t axis) { return call.axis(given, axis) == place; };
    const int axis =
        places.contains(place)
            ? call.axis(given,
                        source.begin()[std::ranges::find_if(destination, is_here) - destination.begin()])
            : staying.first();
    staying.erase(axis);
    view.keep(axis);
  }
  return view.finish();
}

Tensor expand_dims(Arg x, const Axes& axes) {
  const Call call{"expand_dims", x.caller()};
  ViewBuilder view(call, x.tensor());
  const auto added = static_cast<int>(axes.size());
  std::vector<bool> is_new(x.tensor().ndim() + added);
  for (const int64_t given : axes) {
    const int axis = call.axis(x.tensor(), given, added);
    if (is_new[axis]) call.fail<ShapeError>("axis ", axis, " comes twice");
    is_new[axis] = true;
  }
  for (int kept = 0; const bool inserts : is_new) inserts ? view.broadcast(1) : view.keep(kept++);
  return view.finish();
}

Tensors broadcast_tensors(const Tensors& tensors, Caller caller) {
  const Call call{"broadcast_tensors", caller};
  Shape shape;
  for (const Tensor& x : tensors) shape = broadcast_shapes(shape, call.defined(x).shape(), caller);
  Tensors views;
  for (const Tensor& x : tensors) views.push_back(broadcast_view(call, x, shape));
  return views;
}

}  // namespace plait
