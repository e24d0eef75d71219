#include "frontend/ops/view_builder.h"

#include <algorithm>

namespace plait::detail {
namespace {

struct Range {
  int64_t start;
  int64_t count;
};

// Python's rules. The step is not 0, and may be any other int64_t.
Range resolve(const Slice& slice, int64_t extent) {
  const bool forward = slice.step > 0;
  const int64_t low = forward ? 0 : -1;
  const int64_t high = low + extent;
  const auto bound = [&](std::optional<Extent> given, int64_t otherwise) {
    if (!given) return otherwise;
    return std::clamp(given->value() + (given->value() < 0 ? extent : 0), low, high);
  };
  const int64_t start = bound(slice.start, forward ? low : high);
  const int64_t stop = bound(slice.stop, forward ? high : low);
  if (forward ? start >= stop : start <= stop) return {.start = 0, .count = 0};
  return {.start = start, .count = (stop - start + (forward ? -1 : 1)) / slice.step + 1};
}

}  // namespace

ViewBuilder::ViewBuilder(const Call& call, const Tensor& source)
    : call_(call), source_(call.defined(source)) {
  view_.starts.resize(source.ndim());
}

void ViewBuilder::keep(int first, int end) {
  for (int axis = first; axis < end; ++axis) keep(axis);
}

void ViewBuilder::walk(int source_axis, int64_t extent, int64_t step) {
  extents_.push_back(extent);
  also_walk(source_axis, step);
}

void ViewBuilder::also_walk(int source_axis, int64_t step) {
  // A step that leaves the axis is never taken, and would only overflow a stride.
  const int64_t longest = std::max<int64_t>(source_.shape()[source_axis], 1);
  view_.walks.push_back({.axis = static_cast<int>(extents_.size()) - 1,
                         .source_axis = source_axis,
                         .step = std::clamp(step, -longest, longest)});
}

void ViewBuilder::slice(int source_axis, const Slice& slice) {
  if (slice.step == 0) call_.fail<IndexError>("a slice of ", describe(source_), " has a step of 0");
  const Range range = resolve(slice, source_.shape()[source_axis]);
  start_at(source_axis, range.start);
  walk(source_axis, range.count, slice.step);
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

Tensor insert_axis(const Call& call, const Tensor& x, int axis, int64_t extent) {
  ViewBuilder view(call, x);
  view.keep(0, axis);
  view.broadcast(extent);
  view.keep(axis, x.ndim());
  return view.finish();
}

Tensor broadcast_view(const Call& call, const Tensor& x, const Shape& shape) {
  ViewBuilder view(call, x);
  if (broadcast(x.shape(), shape) != shape)
    call.fail<ShapeError>("cannot broadcast ", describe(x), " to ", describe(shape));
  int source_axis = x.ndim() - static_cast<int>(shape.size());
  for (const int64_t extent : shape) {
    if (source_axis >= 0 && x.shape()[source_axis] == extent) {
      view.keep(source_axis);
    } else {
      view.broadcast(extent);
    }
    ++source_axis;
  }
  return view.finish();
}

}  // namespace plait::detail
