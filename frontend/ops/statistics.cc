#include "frontend/ops/statistics.h"

#include <limits>
#include <numeric>

#include <plait/creation.h>

#include "frontend/ops/promotion.h"

namespace plait::detail {

Axes all_axes(std::string_view op, Arg x) {
  std::vector<int> axes(Term(op, x).tensor().ndim());
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Term term_of(const Points& points, const Term& x) {
  const Call& call = x.call();
  const Device device = x.tensor().device();
  if (const auto* number = std::get_if<double>(&points.value))
    return {call, record_scalar(ir::Literal::from_double(*number, ir::DType::f64), {}, device)};
  if (const auto* list = std::get_if<std::vector<double>>(&points.value))
    return {call, from_vector(*list, {list->size()}, call.caller).to(device, call.caller)};
  const Tensor& given = call.real(std::get<Tensor>(points.value));
  call.check_same_device(x.tensor(), given);
  return {call, given};
}

std::vector<double> known_elements(const Term& x) {
  if (x.tensor().is_traced()) return {};
  return x.cast(f64).tensor().to_vector<double>(x.call().caller);
}

Term for_statistics(const Term& x) {
  return is_complex(x.dtype()) ? x : x.cast(dtype_for_differences(x.dtype()));
}

Tensor rounded_statistic(const Term& result, DType operands) {
  return is_wide_integer(operands) || is_complex(operands) ? result.tensor() : rounded_for(result, operands);
}

Term lerp(const Term& a, const Term& b, const Term& t) {
  const Term distance = b - a;
  const Term rest = -t + 1;
  const Term from_nearer_end = where(t < 0.5, a + distance * t, b - distance * rest);
  const Term weighted = where(t == t.constant(0), a, where(t == t.constant(1), b, a * rest + b * t));
  return where(abs(distance) < std::numeric_limits<double>::infinity(), from_nearer_end, weighted);
}

}  // namespace plait::detail
