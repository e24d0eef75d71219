#include "frontend/ops/selection.h"

#include <limits>

#include "frontend/ops/promotion.h"
#include "frontend/ops/term.h"

namespace plait::detail {

Tensor spread(const Call& call, const Tensor& indices, int end_axis, const Shape& shape) {
  const int first = end_axis - indices.ndim();
  if (first == 0 && same(indices.shape(), shape)) return indices;
  ViewBuilder view(call, indices);
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (axis >= first && axis < end_axis && !same(indices.shape().extent(axis - first), 1)) {
      view.map_axis(axis - first, shape.extent(axis));
    } else {
      view.broadcast(shape.extent(axis));
    }
  }
  return view.finish();
}

Tensor checked_indices(const Call& call, const Tensor& indices, Extent extent) {
  if (kind_of(call.defined(indices).dtype()) != NumberKind::integer)
    call.fail<DTypeError>("the indices must be integers, not ", describe(indices));
  Term given(call, indices);
  // So that a huge one does not wrap round to a negative one that is in range.
  if (given.dtype() == u64)
    given = given.apply(ir::Op::minimum,
                        given.constant(ir::Literal{ir::DType::u64, std::numeric_limits<int64_t>::max()}));
  return record_index_check(given.cast(i64).tensor(), extent, call.op, call.caller);
}

Tensor checked_indices(const Call& call, const Tensor& indices, const Tensor& x, int axis) {
  call.check_same_device(x, call.defined(indices));
  const Extent extent = x.shape().extent(axis);
  call.require<IndexError>(max(extent - 1, -element_count(indices.shape())), [&] {
    return absl::StrCat("every index is out of range for axis ", axis, " of ", describe(x));
  });
  return checked_indices(call, indices, extent);
}

Selection::Selection(const Call& call, const ViewBuilder& view, const std::vector<Positions>& positions)
    : call_(call), shape_(view.shape()), view_(view.view()) {
  for (const Positions& each : positions) {
    view_.mappings.push_back({static_cast<int>(shape_.size() + indices_.size()), each.source_axis, 1});
    indices_.push_back(spread(call, each.indices, each.end_axis, shape_));
  }
}

Tensor Selection::gather(const Tensor& source) const {
  if (indices_.empty()) return record_view(source, shape_, view_, call_.caller);
  return record_gather(source, view_, indices_, call_.caller);
}

void Selection::scatter(ir::Op op, Tensor& target, const Tensor& values) const {
  if (indices_.empty()) return record_update(target, view_, values, call_.caller);
  record_scatter(op, target, view_, values, indices_, call_.caller);
}

}  // namespace plait::detail
