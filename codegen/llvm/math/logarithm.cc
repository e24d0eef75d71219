#include <cmath>
#include <numbers>

#include "codegen/llvm/math/coefficients.h"
#include "codegen/llvm/math/float_parts.h"
#include "codegen/llvm/math/functions.h"

namespace plait::codegen::math {
namespace {

// ln x = exponent * ln 2 + rest
struct Logarithm {
  Value exponent;
  Value rest;
};

Logarithm split_logarithm(Value x) {
  const auto [significand, exponent] = decompose(x);
  return {exponent, identity_plus(significand - 1, kLog1p)};
}

// ln(1 + excess), which is ln(2 x) once x is so large that the formula for the excess might overflow.
Value log1p_or_log_of_twice(Value excess, Value x) {
  const Value is_large = x > std::ldexp(1.0, fraction_bits(x) + 2);
  return log1p(select(is_large, x, excess)) + select(is_large, x.like(std::numbers::ln2), 0);
}

}  // namespace

Value log(Value x) {
  const auto [exponent, rest] = split_logarithm(x);
  return fma(exponent, std::numbers::ln2, rest);
}

Value log2(Value x) {
  const auto [exponent, rest] = split_logarithm(x);
  return fma(rest, std::numbers::log2e, exponent);
}

Value log10(Value x) {
  // The constant has two parts so that powers of ten give whole numbers.
  const auto [exponent, rest] = split_logarithm(x);
  const std::span<const double> parts = kLog10Of2Parts.of(x);
  return fma(exponent, parts[0], fma(rest, std::numbers::log10e, exponent * parts[1]));
}

Value log1p(Value x) {
  // ln(sum + lost) is nearly ln(sum) + lost / sum. The bound replaces the NaN that -1 and infinity give.
  const Value sum = 1 + x;
  const Value correction = (x - (sum - 1)) / sum;
  return select(sum == 1, x, log(sum) + select(correction < 1, correction, 1));
}

Value asinh(Value x) {
  const Value a = abs(x);
  return copysign(log1p_or_log_of_twice(fma(a, a / (1 + sqrt(fma(a, a, 1))), a), a), x);
}

Value acosh(Value x) { return select(x < 1, kNaN, log1p_or_log_of_twice((x - 1) + sqrt(fma(x, x, -1)), x)); }

Value atanh(Value x) {
  const Value a = abs(x);
  return copysign(0.5 * log1p((a + a) / (1 - a)), x);
}

Value erfinv(Value x) {
  // w grows as the square of the result does, so the result is smooth in w, and far out in its root.
  const Value w = -log(fma(-x, x, 1));
  const Value middle = x * fma(w, polynomial(w - 3.125, kErfinvMiddle), 0.5 / std::numbers::inv_sqrtpi);
  const auto tail = [&] {
    const Value s = sqrt(w);
    return copysign(select(w == kInfinity, w, s + polynomial(s - 4, kErfinvTail)), x);
  };
  return select_rarely(w > 6.25, tail, middle);
}

}  // namespace plait::codegen::math
