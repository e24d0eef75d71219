// Each function has a polynomial for small arguments, with its zeros factored out so that they cost no
// accuracy, and an asymptotic form for large ones. A negative x is reflected to 1 - x.
#include "codegen/llvm/math/coefficients.h"
#include "codegen/llvm/math/float_parts.h"
#include "codegen/llvm/math/functions.h"

namespace plait::codegen::math {
namespace {

Value lgamma_of_positive(Value x) {
  constexpr double kStirlingConstant = 0.41893853320467274178;  // (ln 2 pi - 1) / 2
  const Value logarithm = log(x);
  // Below 1, it is lgamma(x + 1) - ln x.
  const Value is_small = x < 1;
  const Value zeros = (x - 1) * select(is_small, x, x - 2);
  const Value near = fma(zeros, polynomial(x - select(is_small, x.like(1.5), 2.5), kLgammaNear),
                         select(is_small, -logarithm, 0));
  const Value t = 1 / x;
  const Value far = fma(x - 0.5, logarithm - 1, fma(t, polynomial(t * t, kLgammaFar), kStirlingConstant));
  return select(x < 4, near, far);
}

Value digamma_of_positive(Value x) {
  const std::span<const double> root = kDigammaRootParts.of(x);
  const Value t = 1 / x;
  const Value near =
      ((x - root[0]) - root[1]) * fma(t, 1 / (root[0] + root[1]), polynomial(x - 1.5, kDigammaNear));
  const Value far = fma(t, fma(t, polynomial(t * t, kDigammaFar), -0.5), log(x));
  return select(x < 3, near, far);
}

}  // namespace

Value lgamma(Value x) {
  const Value positive = lgamma_of_positive(select(x < 0, 1 - x, x));
  const auto reflected = [&] {
    const Value fraction = abs(x - round(x));  // NaN at -inf
    return select(fraction > 0, -log(odd_polynomial(fraction, kSinPi)) - positive, kInfinity);
  };
  return select_rarely(x < 0, reflected, positive);
}

Value digamma(Value x) {
  const Value positive = digamma_of_positive(select(x < 0, 1 - x, x));
  const auto reflected = [&] {
    const Value r = x - round(x);
    const Value cosine = fma(r * r, polynomial(r * r, kCosPi), 1);
    return select(r == 0, kNaN, positive - cosine / odd_polynomial(r, kSinPi));
  };
  return select_rarely(x < 0, reflected, positive);
}

}  // namespace plait::codegen::math
