
#include "codegen/llvm/math/float_parts.h"
#include "codegen/llvm/math/functions.h"
#include "codegen/llvm/math/polynomial.h"

namespace plait::codegen::math {
namespace {

// The binomial series: (1 - e)^(-1/2) = 1 + e P(e).
constexpr double kBinomial[] = {1.0 / 2, 3.0 / 8, 5.0 / 16, 35.0 / 128};
constexpr Coefficients kRsqrt = {std::span(kBinomial).first(1), kBinomial};

Value is_whole(Value x) { return trunc(x) == x; }

}  // namespace

Value rsqrt(Value x) {
  if (!x.target().has_avx512) return 1 / sqrt(x);
  const Value estimate = rsqrt_estimate(x);
  const Value residual = fma(-(x * estimate), estimate, 1);
  // At zero and infinity the residual is NaN, and any positive number in its place keeps the estimate.
  const Value e = select(residual < 1, residual, 1);
  return fma(estimate * polynomial(e, kRsqrt), e, estimate);
}

Value pow_f32(Value x, Value y) {
  // f64 has the bits that the exponent loses to its whole part.
  const Value magnitude = abs(x);
  const Value power = exp2(y.convert(DType::f64) * log2(magnitude.convert(DType::f64))).convert(DType::f32);
  const Value is_one = (y == 0) | (x == 1) | ((x == -1) & is_whole(y));
  const Value is_odd = is_whole(y) & ~is_whole(y * 0.5) & (abs(y) >= 1);
  const Value is_complex = (x < 0) & (x > -kInfinity) & ~is_whole(y);
  const Value unsigned_power = select(is_one, 1, power);
  return select(is_complex, kNaN, select(is_odd, copysign(unsigned_power, x), unsigned_power));
}

Value hypot(Value x, Value y) {
  const Value is_infinite = (abs(x) == kInfinity) | (abs(y) == kInfinity);
  if (x.dtype() == DType::f32) {
    // In f64 the squares neither overflow nor vanish.
    const Value a = x.convert(DType::f64), b = y.convert(DType::f64);
    return select(is_infinite, kInfinity, sqrt(fma(a, a, b * b)).convert(DType::f32));
  }
  // A power of two brings the larger square into range.
  const Value larger = at_least(abs(x), abs(y)), smaller = at_most(abs(y), abs(x));
  const Value is_large = larger > 0x1p500, is_small = larger < 0x1p-400;
  const auto scale = [&](double if_large) {
    return select(is_large, if_large, select(is_small, 1 / if_large, x.like(1)));
  };
  const Value a = larger * scale(0x1p-600), b = smaller * scale(0x1p-600);
  return select(is_infinite, kInfinity, sqrt(fma(a, a, b * b)) * scale(0x1p600));
}

}  // namespace plait::codegen::math
