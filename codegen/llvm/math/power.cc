#include <numbers>

#include "codegen/llvm/math/coefficients.h"
#include "codegen/llvm/math/double_word.h"
#include "codegen/llvm/math/float_parts.h"
#include "codegen/llvm/math/functions.h"
#include "codegen/llvm/math/polynomial.h"

namespace plait::codegen::math {
namespace {

// The binomial series: (1 - e)^(-1/2) = 1 + e P(e).
constexpr double kBinomial[] = {1.0 / 2, 3.0 / 8, 5.0 / 16, 35.0 / 128};
constexpr Coefficients kRsqrt = {std::span(kBinomial).first(1), kBinomial};

Value is_whole(Value x) { return trunc(x) == x; }

// ln x / 2, with about ten more bits than a float has, as a power loses that many to its exponent. Where the
// logarithm is not finite, the high word is that, and the low word is NaN.
DoubleWord half_logarithm(Value x) {
  // ln m / 2 = atanh s = s + s^3 / 3 + s^5 P(s^2), where s = f / (2 + f) and f = m - 1.
  const auto [m, exponent] = decompose(x);
  const Value f = m - 1;
  const Value inverse = 1 / (m + 1);
  const Value s = f * inverse;
  const Value rest_of_s = fma(-s, f, fma(s, -2, f)) * inverse;
  const DoubleWord square = exact_product(s, s);
  const DoubleWord cube = exact_product(square.high, s);
  const std::span<const double> third = kThirdParts.of(x), ln2 = kLn2Parts.of(x);

  // The large terms make the high word. The error of each multiply-add comes from another.
  const Value series = fma(cube.high, third[0], s);
  const Value high = fma(exponent, ln2[0] / 2, series);
  const Value errors = fma(cube.high, third[0], s - series) + (fma(exponent, ln2[0] / 2, -high) + series);

  const Value slope = fma(square.high, square.high, square.high);  // of atanh, less 1
  Value low = fma(exponent, ln2[1] / 2, fma(rest_of_s, slope, rest_of_s));
  low = fma(fma(square.low, s, cube.low), third[0], low) + errors;
  const Value tail = fma(square.high, polynomial(square.high, kAtanhTail), third[1]);
  const Value sum = fma(cube.high, tail, high);
  return {sum, fma(cube.high, tail, high - sum) + low};
}

// e^(2 x). Before its last rounding it errs by well under half an ULP, so a result that a float holds is
// exact.
Value exp_of_twice(const DoubleWord& x) {
  const double limit = exp2_limit(x.high) * std::numbers::ln2 / 2;
  const Value bounded = clamp(x.high, -limit, limit);
  const Value low = select(bounded == x.high, x.low, 0);
  const Whole n = nearest_whole(bounded, 2 * std::numbers::log2e);
  const std::span<const double> ln2 = kLn2Parts.of(bounded);
  const Value r = fma(n.value, -ln2[0], bounded + bounded);
  const Value rest_of_r = fma(n.value, -ln2[1], low + low);
  const DoubleWord linear = exact_sum_of_ordered(r.like(1), r);
  const Value tail = fma(r * r, polynomial(r, kPreciseExpm1), linear.low);
  return scale(linear.high + fma(rest_of_r, linear.high + tail, tail), n);
}

}  // namespace

Value rsqrt(Value x) {
  if (!x.target().has_avx512) return 1 / sqrt(x);
  const Value estimate = rsqrt_estimate(x);
  const Value residual = fma(-(x * estimate), estimate, 1);
  // At zero and infinity the residual is NaN, and any positive number in its place keeps the estimate.
  const Value e = select(residual < 1, residual, 1);
  return fma(estimate * polynomial(e, kRsqrt), e, estimate);
}

Value pow(Value x, Value y) {
  const Value magnitude = abs(x);
  const DoubleWord logarithm = half_logarithm(magnitude);
  const DoubleWord product = exact_product(y, logarithm.high);
  const Value power = exp_of_twice({product.high, fma(y, logarithm.low, product.low)});
  const Value unsigned_power = select((y == 0) | (magnitude == 1), 1, power);

  const Value is_odd = is_whole(y) & (trunc(y * 0.5) * 2 != y);
  const Value sign = x.bits() & select(is_odd, y.like(-0.0), 0).bits();
  const Value is_complex = (x < 0) & (x > -kInfinity) & ~is_whole(y);
  return select(is_complex, kNaN, (unsigned_power.bits() | sign).reinterpret(x.dtype()));
}

Value hypot(Value x, Value y) {
  const Value is_infinite = (abs(x) == kInfinity) | (abs(y) == kInfinity);
  // A power of two brings the larger square into range.
  const double shift = is_f32(x) ? 0x1p100 : 0x1p600;
  const Value larger = at_least(abs(x), abs(y)), smaller = at_most(abs(y), abs(x));
  const Value is_large = larger > (is_f32(x) ? 0x1p60 : 0x1p500);
  const Value is_small = larger < (is_f32(x) ? 0x1p-40 : 0x1p-400);
  const auto scale = [&](double if_large) {
    return select(is_large, if_large, select(is_small, 1 / if_large, x.like(1)));
  };
  const Value a = larger * scale(1 / shift), b = smaller * scale(1 / shift);
  return select(is_infinite, kInfinity, sqrt(fma(a, a, b * b)) * scale(shift));
}

}  // namespace plait::codegen::math
