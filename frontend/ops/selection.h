// Elements that are chosen partly by index tensors.
#pragma once

#include <vector>

#include <plait/tensor.h>

#include "frontend/errors.h"
#include "frontend/ops/view_builder.h"
#include "ir/op.h"

namespace plait::detail {

// Positions along one axis of a source.
struct Positions {
  Tensor indices;  // i64, counted from the start
  int source_axis;
  int end_axis;  // of the selection, as spread takes it
};

// Throws unless they are integers on the device of x. A bad one is found when a result is read.
Tensor checked_indices(const Call& call, const Tensor& indices, const Tensor& x, int axis);
Tensor checked_indices(const Call& call, const Tensor& indices, Extent extent);

// A view with the shape. The axes of the indices broadcast to those that end before `end_axis`.
Tensor spread(const Call& call, const Tensor& indices, int end_axis, const Shape& shape);

class Selection {
 public:
  // The view has the selection's shape, and maps to no source axis that has positions.
  Selection(const Call& call, const ViewBuilder& view, const std::vector<Positions>& positions);

  const Shape& shape() const { return shape_; }
  const Tensors& indices() const { return indices_; }
  Tensor gather(const Tensor& source) const;
  // The values have the selection's shape and the target's dtype.
  void scatter(ir::Op op, Tensor& target, const Tensor& values) const;

 private:
  Call call_;
  Shape shape_;
  AffineView view_;
  Tensors indices_;
};

// A value as `set` takes it: cast to the target's dtype, and broadcast to the region.
Tensor value_for(const Call& call, const Tensor& target, const Shape& region, const Operand& value);
// record_update for the user's own target, which a bad index behind the value must not cost its data.
void update_region(const Call& call, Tensor& target, const AffineView& region, const Tensor& value);

}  // namespace plait::detail
