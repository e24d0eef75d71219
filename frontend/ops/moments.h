// The statistics that the norms and the variance share.
#pragma once

#include "frontend/ops/term.h"

namespace plait::detail {

// An operand of a norm whose input and result have those dtypes, in the dtype that it works in.
Tensor for_norm(const Call& call, const Tensor& x, DType input, DType result);

// Each result below keeps the reduced axes, with extent 1.

// The first of the elements that are reduced together, with no gradient. It is 0 if there are none.
Term first_along(const Term& x, ir::VariableSet axes);

// NaN, if there are no elements.
Term mean_along(const Term& x, ir::VariableSet axes);

struct Moments {
  Term mean;
  Term mean_error;  // what rounding added to the mean
  Term variance;    // with no correction
};
// In two passes over x. They lose nothing to a large mean.
Moments moments_along(const Term& x, ir::VariableSet axes);

// 1 / sqrt(power + eps). A positive eps stays so in the dtype of `power`.
Term reciprocal_root(const Term& power, double eps);
// (x - mean) / sqrt(variance + eps), given the moments of x along the axes.
Term standardized(const Term& x, const Moments& moments, ir::VariableSet axes, double eps);
// x / sqrt(mean(x * x) + eps).
Term with_unit_power(const Term& x, ir::VariableSet axes, double eps);

}  // namespace plait::detail
