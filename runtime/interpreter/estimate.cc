#include "runtime/interpreter/estimate.h"

#include <algorithm>
#include <cmath>

#include <absl/strings/str_cat.h>

namespace plait::runtime::interpreter {
bool Range::is_single() const { return has_numbers() ? !has_nan && !is_below(low, high) : has_nan; }

double Range::smallest_magnitude() const {
  return low < 0 && high > 0 ? 0 : std::min(std::abs(low), std::abs(high));
}

Estimate Estimate::within(ir::Literal value, Range range) {
  range.include(value.to_double());
  return {value, range.is_single() ? std::nullopt : std::optional(range)};
}

bool Estimate::is_bounded() const {
  return !spread || (!spread->has_nan && std::isfinite(spread->largest_magnitude()));
}

bool Estimate::admits(ir::Literal actual) const {
  if (ir::is_float(value.dtype)) return range().contains(actual.to_double());
  return !is_exact() || actual == value;
}

std::string to_string(const Estimate& estimate) {
  std::string text = to_string(estimate.value);
  if (!estimate.spread) return text;
  const auto bound = [&](double end) {
    return to_string(ir::Literal::from_double(end, estimate.value.dtype));
  };
  return absl::StrCat(text, " (from ", bound(estimate.spread->low), " to ", bound(estimate.spread->high),
                      estimate.spread->has_nan ? ", or NaN)" : ")");
}

}  // namespace plait::runtime::interpreter
