// Comparisons of whole tensors.
#include <limits>

#include <plait/tensor.h>

#include "frontend/ops/operands.h"
#include "frontend/ops/promotion.h"
#include "frontend/ops/term.h"

namespace plait {
namespace {

using detail::Call, detail::Term;

bool holds_everywhere(const Term& condition) {
  return condition.tensor().all(condition.call().caller).item<bool>(condition.call().caller);
}

Term bits_of(const Term& x) {
  return detail::is_float(x.dtype()) ? x.bitcast(detail::signed_dtype(detail::byte_size(x.dtype()))) : x;
}

}  // namespace

bool equal(Arg a, const Tensor& b) {
  const Term first("equal", a);
  const Term second("equal", {b, a.caller()});
  first.call().check_same_device(first.call().readable(a.tensor()), first.call().readable(b));
  if (first.dtype() != second.dtype() || first.shape() != second.shape()) return false;
  return holds_everywhere(bits_of(first) == bits_of(second));
}

bool allclose(Arg a, const Tensor& b, double rtol, double atol) {
  const Call call{"allclose", a.caller()};
  const bool has_doubles = call.defined(a.tensor()).dtype() == f64 || call.defined(b).dtype() == f64;
  const auto widen = has_doubles ? detail::promoted : detail::cast;
  const Term x(call, widen(call, a.tensor(), f64));
  const Tensor wide = widen(call, call.defined(b), f64);
  const Operand reference(wide, a.caller());
  const Operand tested(x.tensor(), a.caller());
  const Term y(call, reference, unify(call, {&tested, &reference}));
  const Term gap = abs(x - y);
  const Term is_near =
      (gap <= abs(y) * y.scalar(rtol) + y.scalar(atol)) & (gap < std::numeric_limits<double>::infinity());
  return holds_everywhere(is_near | (x == y));
}

}  // namespace plait
