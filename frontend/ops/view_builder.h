// Describes a strided view one axis at a time, and the views that several ops are made of.
#pragma once

#include <cstdint>

#include <plait/tensor.h>

#include "frontend/errors.h"
#include "frontend/ops/operands.h"
#include "frontend/record.h"

namespace plait::detail {

// Each method except start_at and also_map_axis appends axes to the view. A source axis that no axis maps to
// stays at its start.
class ViewBuilder {
 public:
  // Throws if the source holds nothing. The source must outlive the builder.
  ViewBuilder(const Call& call, const Tensor& source);

  void keep(int source_axis) { map_axis(source_axis, shape_of(source_).extent(source_axis)); }
  void keep(int first, int end);
  void map_axis(int source_axis, Extent extent, int64_t step = 1);
  void slice(int source_axis, const Slice& slice);
  void broadcast(Extent extent) { extents_.push_back(extent); }

  void start_at(int source_axis, Extent position) { view_.starts[source_axis] = position; }
  // The newest axis moves along this source axis too.
  void also_map_axis(int source_axis, int64_t step = 1);

  int rank() const { return static_cast<int>(extents_.size()); }
  // Throws if there are too many axes or elements.
  Shape shape() const;
  const AffineView& view() const { return view_; }
  Tensor finish() const { return record_view(source_, shape(), view_, call_.caller); }

 private:
  Call call_;
  const Tensor& source_;
  ExtentList extents_;
  AffineView view_;
};

Tensor slice_axis(const Call& call, const Tensor& x, int axis, const Slice& slice);
// The part lies inside the axis.
Tensor narrow_view(const Call& call, const Tensor& x, int axis, Extent start, Extent length);
// A new axis, along which x repeats.
Tensor insert_axis(const Call& call, const Tensor& x, int axis, Extent extent = 1);
// Throws unless x broadcasts to the shape.
Tensor broadcast_view(const Call& call, const Tensor& x, const Shape& shape);

}  // namespace plait::detail
