// One element of a tensor as a formula of named extents, and the elementwise ops on such formulas.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "frontend/extents.h"
#include "ir/literal.h"
#include "ir/op.h"

namespace plait::detail {

// The fraction numerator / denominator. Only a float has a denominator other than 1, and a boolean is 0 or 1.
struct FoldedValue {
  Extent numerator = 0;
  int64_t denominator = 1;
  // The formula is right while each of these is at least 0. Beyond that, a value on the way has wrapped
  // around or has been rounded.
  std::vector<Extent> conditions = {};
};

// Each of these returns nothing unless a formula gives exactly what a kernel would.
std::optional<FoldedValue> fold_literal(ir::Literal literal);
// `dtype` is that of the result.
std::optional<FoldedValue> fold_op(ir::Op op, ir::DType dtype, std::span<const FoldedValue> operands);

// Whether the extent is at least 0 by its form, or by a requirement that the current trace has recorded.
bool is_known_nonnegative(Extent extent);

}  // namespace plait::detail
