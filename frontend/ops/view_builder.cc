#include "frontend/ops/view_builder.h"

#include <algorithm>
#include <limits>

#include "ir/graph/program.h"

namespace plait::detail {
namespace {

struct Range {
  Extent start;
  Extent count;
};

// Python's rules. The step is not 0, and may be any other int64_t. A bound past the far end is not clamped,
// as the slice is then empty.
Range resolve(const Slice& slice, Extent extent) {
  const auto given = [&](std::optional<Extent> bound, Extent otherwise) {
    if (!bound) return otherwise;
    // No axis is longer, and sums of such numbers still fit.
    constexpr int64_t kFar = int64_t{1} << 62;
    if (!bound->is_number()) return from_start(*bound, extent);
    const int64_t lowest = extent.is_number() ? -extent.value() - 1 : -kFar + 1;
    return from_start(std::clamp(bound->value(), lowest, extent.is_number() ? extent.value() : kFar - 1),
                      extent);
  };
  const bool forward = slice.step > 0;
  const Extent start =
      forward ? max(given(slice.start, 0), 0) : min(given(slice.start, extent - 1), extent - 1);
  const Extent stop = forward ? min(given(slice.stop, extent), extent) : max(given(slice.stop, -1), -1);
  const auto [low, high] = forward ? std::pair(start, stop) : std::pair(stop, start);
  if (are_numbers(low, high) && low.value() >= high.value()) return {.start = 0, .count = 0};
  const Extent distance = max(high - low, 0);
  if (slice.step == 1 || slice.step == -1) return {start, distance};
  const int64_t stride = std::abs(std::max(slice.step, -std::numeric_limits<int64_t>::max()));
  return {start, (distance - 1) / stride + 1};
}

}  // namespace

ViewBuilder::ViewBuilder(const Call& call, const Tensor& source)
    : call_(call), source_(call.defined(source)) {
  view_.starts.resize(source.ndim(), 0);
}

void ViewBuilder::keep(int first, int end) {
  for (int axis = first; axis < end; ++axis) keep(axis);
}

void ViewBuilder::map_axis(int source_axis, Extent extent, int64_t step) {
  extents_.push_back(extent);
  also_map_axis(source_axis, step);
}

void ViewBuilder::also_map_axis(int source_axis, int64_t step) {
  // A step that leaves the axis is never taken, and would only overflow a stride.
  const Extent extent = shape_of(source_).extent(source_axis);
  const int64_t longest = extent.is_number() ? std::max<int64_t>(extent.value(), 1) : ir::kMaxMagnitude;
  // Filled in place: copying one that was just built stalls the processor.
  AffineView::AxisMapping& mapping = view_.mappings.emplace_back();
  mapping.axis = static_cast<int>(extents_.size()) - 1;
  mapping.source_axis = source_axis;
  mapping.step = std::clamp(step, -longest, longest);
}

void ViewBuilder::slice(int source_axis, const Slice& slice) {
  if (slice.step == 0) call_.fail<IndexError>("a slice of ", describe(source_), " has a step of 0");
  const Range range = resolve(slice, shape_of(source_).extent(source_axis));
  start_at(source_axis, range.start);
  map_axis(source_axis, range.count, slice.step);
}

Shape ViewBuilder::shape() const {
  Shape shape(extents_);
  call_.check_shape(shape, source_.dtype());
  return shape;
}

Tensor slice_axis(const Call& call, const Tensor& x, int axis, const Slice& slice) {
  ViewBuilder view(call, x);
  view.keep(0, axis);
  view.slice(axis, slice);
  view.keep(axis + 1, x.ndim());
  return view.finish();
}

Tensor narrow_view(const Call& call, const Tensor& x, int axis, Extent start, Extent length) {
  ViewBuilder view(call, x);
  view.keep(0, axis);
  if (!same(length, 0)) view.start_at(axis, start);
  view.map_axis(axis, length);
  view.keep(axis + 1, x.ndim());
  return view.finish();
}

Tensor insert_axis(const Call& call, const Tensor& x, int axis, Extent extent) {
  ViewBuilder view(call, x);
  view.keep(0, axis);
  view.broadcast(extent);
  view.keep(axis, x.ndim());
  return view.finish();
}

Tensor broadcast_view(const Call& call, const Tensor& x, const Shape& shape) {
  ViewBuilder view(call, x);
  if (!broadcasts_to(call, shape_of(x), shape))
    call.fail<ShapeError>("cannot broadcast ", describe(x), " to ", describe(shape));
  int source_axis = x.ndim() - static_cast<int>(shape.size());
  for (const Extent extent : extents_of(shape)) {
    if (source_axis >= 0 && (same(extent, 1) || !same(shape_of(x).extent(source_axis), 1))) {
      view.map_axis(source_axis, extent);
    } else {
      view.broadcast(extent);
    }
    ++source_axis;
  }
  return view.finish();
}

}  // namespace plait::detail
