#include "frontend/ops/contraction.h"

#include <algorithm>
#include <ranges>

#include "frontend/ops/promotion.h"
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

Term spread(Term x, const Labels& labels, const Shape& space) {
  const Shape& shape = x.shape();
  const auto rank = static_cast<int>(shape.size());
  // An operand that already spans the space needs no view, unless a gradient's rule will look for one.
  const bool spans_it = same(shape, space) && std::ranges::equal(labels, std::views::iota(0, rank));
  if (spans_it && !x.tensor().is_differentiated() && !x.tensor().is_traced()) return x;
  AffineView view;
  view.starts.resize(rank, 0);
  for (int label = 0; label < std::ssize(space); ++label) {
    for (int axis = 0; axis < rank; ++axis) {
      if (labels[axis] == label && !same(shape.extent(axis), 1))
        view.mappings.emplace_back() = {label, axis, 1};
    }
  }
  x.call().check_shape(space, x.dtype());
  return {x.call(), record_view(x.tensor(), space, view, x.call().caller)};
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
  for (const int other : others) labels.push_back(other);
  return labels;
}

}  // namespace plait::detail
