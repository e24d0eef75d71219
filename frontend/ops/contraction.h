// What every contraction shares: its dtypes, and the sum of products over labelled axes.
#pragma once

#include <span>

#include <absl/container/inlined_vector.h>

#include "frontend/errors.h"
#include "frontend/ops/term.h"

namespace plait::detail {

// The dtype of a contraction's result, and the one that it works in.
class ContractionTypes {
 public:
  // Each throws if the operand holds nothing, or is on another device than the first.
  ContractionTypes(const Call& call, const Tensor& first);
  void add(const Tensor& operand);

  // Throws if the result would be boolean.
  Term working(const Tensor& operand) const;
  Tensor finish(Term result) const { return std::move(result).cast(result_).tensor(); }
  void make_float();

 private:
  Call call_;
  const Tensor& first_;
  DType result_;
};

// For each axis of an operand, the axis of the contraction's space that it runs along.
using Labels = absl::InlinedVector<int, 8>;

// x at every position of the space. An axis of extent 1 broadcasts, and axes of one label give a diagonal.
Term spread(Term x, const Labels& labels, const Shape& space);

// Over the last `depth` axes, which may be none or empty. The operands have one shape.
Term contract(ir::Combiner combiner, const Term& a, const Term& b, int depth);

// The extents before the last `inner` of each, broadcast together. Throws if they cannot be.
ExtentList batch_extents(const Call& call, const Tensor& a, const Tensor& b, int inner);
// For the `count` axes of an operand that end where the batch of that rank does, and then the others.
Labels batch_labels(int count, int batch_rank, std::initializer_list<int> others);

}  // namespace plait::detail
