// What the statistical ops share.
#pragma once

#include <vector>

#include <plait/statistics.h>

#include "frontend/ops/term.h"

namespace plait::detail {

// Every axis of the op's argument.
Axes all_axes(std::string_view op, Arg x);

// Plain numbers become an f64 on the device of x. Throws if a tensor is complex, or is on another device.
Term term_of(const Points& points, const Term& x);

// The elements, for a check of an argument. There are none if it is traced.
std::vector<double> known_elements(const Term& x);

// In the dtype that `mean` adds x in.
Term for_statistics(const Term& x);
// A result for operands of that dtype, in the dtype that `mean` gives.
Tensor rounded_statistic(const Term& result, DType operands);

// a + (b - a) * t, for t from 0 to 1. It is exact at both ends, and an infinite end gives no needless NaN.
Term lerp(const Term& a, const Term& b, const Term& t);

}  // namespace plait::detail
