// Comparisons of whole tensors.
#include <limits>

#include <plait/elementwise.h>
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
  const Term same_real = bits_of(real(first)) == bits_of(real(second));
  if (!detail::is_complex(first.dtype())) return holds_everywhere(same_real);
  return holds_everywhere(same_real & (bits_of(imag(first)) == bits_of(imag(second))));
}

bool allclose(Arg a, const Tensor& b, double rtol, double atol) {
  const Call call{"allclose", a.caller()};
  const DType first = call.defined(a.tensor()).dtype(), second = call.defined(b).dtype();
  const bool has_doubles = detail::part_dtype(first) == f64 || detail::part_dtype(second) == f64;
  const DType widest = detail::is_complex(first) || detail::is_complex(second) ? c128 : f64;
  const auto widen = has_doubles ? detail::promoted : detail::cast;
  const Term x(call, widen(call, a.tensor(), widest));
  const Tensor wide = widen(call, b, widest);
  const Operand reference(wide, a.caller());
  const Operand tested(x.tensor(), a.caller());
  const Term y(call, reference, unify(call, {&tested, &reference}));
  const auto size_of = [&](const Term& z) { return Term(call, abs({z.tensor(), call.caller})); };
  const Term gap = size_of(x - y);
  const Term is_near = (gap <= size_of(y) * gap.scalar(rtol) + gap.scalar(atol)) &
                       (gap < std::numeric_limits<double>::infinity());
  return holds_everywhere(is_near | (x == y));
}

}  // namespace plait
