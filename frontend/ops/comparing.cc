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
  const Term x = Term("allclose", a).cast(f64);
  const Call& call = x.call();
  const Operand reference(b, a.caller());
  const Operand tested(x.tensor(), a.caller());
  const Term y(call, reference, unify(call, {&tested, &reference}));
  const Term gap = abs(x - y);
  const Term is_near =
      (gap <= abs(y) * y.scalar(rtol) + y.scalar(atol)) & (gap < std::numeric_limits<double>::infinity());
  return holds_everywhere(is_near | (x == y));
}

}  // namespace plait
