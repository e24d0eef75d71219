#include "frontend/ops/contraction.h"

#include <algorithm>

#include "frontend/ops/promotion.h"
#include "frontend/ops/view_builder.h"
#include "frontend/record.h"

namespace plait::detail {
namespace {

Shape without_last(const Shape& shape, int count) {
  return words_of(shape).first(std::max<size_t>(shape.size(), count) - count);
}

}  // namespace

ContractionTypes::ContractionTypes(const Call& call, const Tensor& first)
    : call_(call), first_(call.defined(first)), result_(first.dtype()) {}

void ContractionTypes::add(const Tensor& operand) {
  call_.check_same_device(first_, call_.defined(operand));
  result_ = promote(call_, result_, operand.dtype());
}

void ContractionTypes::make_float() { result_ = float_dtype(result_); }

// Narrow integers wrap to the same result from 32 bits, which vector units multiply faster.
Term ContractionTypes::working(const Tensor& operand) const {
  if (result_ == boolean) call_.fail<DTypeError>("cannot multiply booleans: convert with astype");
  const DType wide = is_float(result_) ? working_dtype(result_) : byte_size(result_) < 4 ? i32 : result_;
  return {call_, promoted(call_, operand, wide)};
}

Term spread(const Term& x, const Labels& labels, const Shape& space) {
  ViewBuilder view(x.call(), x.tensor());
  for (int label = 0; label < std::ssize(space); ++label) {
    view.broadcast(space.extent(label));
    for (int axis = 0; axis < std::ssize(labels); ++axis) {
      if (labels[axis] == label && !same(x.shape().extent(axis), 1)) view.also_map_axis(axis);
    }
  }
  return {x.call(), view.finish()};
}

Term contract(ir::Combiner combiner, const Term& a, const Term& b, int depth) {
  if (depth == 0) return a * b;
  const int rank = a.tensor().ndim();
  if (same(element_count(a.shape()), 0)) return a.constant(0, without_last(a.shape(), depth));
  const ir::VariableSet axes = ir::VariableSet::below(rank) - ir::VariableSet::below(rank - depth);
  return {a.call(), record_contraction(combiner, a.tensor(), b.tensor(), axes, a.call().caller)};
}

ExtentList batch_extents(const Call& call, const Tensor& a, const Tensor& b, int inner) {
  const std::optional<Shape> batch =
      broadcast(call, without_last(a.shape(), inner), without_last(b.shape(), inner));
  if (!batch) call.fail<ShapeError>("cannot broadcast the batches of ", describe(a), " and ", describe(b));
  return extents_of(*batch);
}

Labels batch_labels(int count, int batch_rank, std::initializer_list<int> others) {
  Labels labels;
  for (int axis = batch_rank - count; axis < batch_rank; ++axis) labels.push_back(axis);
  labels.insert(labels.end(), others);
  return labels;
}

}  // namespace plait::detail
