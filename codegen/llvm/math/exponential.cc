#include <numbers>

#include "codegen/llvm/math/coefficients.h"
#include "codegen/llvm/math/float_parts.h"
#include "codegen/llvm/math/functions.h"

namespace plait::codegen::math {
namespace {

using std::numbers::ln2;
using std::numbers::log2e;

// Past this, 2^-x is lost beside 1.
double precision_limit(const Value& x) { return fraction_bits(x) + 4; }

// x = n ln 2 + r, with |r| <= ln 2 / 2.
struct Reduced {
  Whole n;
  Value r;
};

Reduced reduce(Value x) {
  const Whole n = nearest_whole(x, log2e);
  const std::span<const double> parts = kLn2Parts.of(x);
  return {n, fma(n.value, -parts[1], fma(n.value, -parts[0], x))};
}

Whole predecessor(const Whole& n) { return {n.value - 1, n.biased - 1}; }

// e^|x| / 2, which is finite for longer than e^|x|.
Value half_exp_of_magnitude(Value x) {
  const auto [n, r] = reduce(at_most(abs(x), exp2_limit(x) * ln2));
  return scale(1 + identity_plus(r, kExpm1), predecessor(n));
}

// 2^(x - n), for the n nearest to x.
Value exp2_of_rest(Value x, const Whole& n) {
  const Value r = x - n.value;
  return fma(polynomial(r, kExp2), r, 1);
}

// tanh(x - n ln 2 / 2), for the n that brings the argument nearest to zero.
Value tanh_of_rest(Value x, Value n) {
  // f32's own ln 2 is close enough, as tanh flattens faster than the error grows with n.
  if (is_f32(x)) return odd_polynomial(fma(n, -ln2 / 2, x), kTanh);
  const std::span<const double> parts = kLn2Parts.of(x);
  const Value r = fma(n, -parts[0] / 2, x);
  const Value correction = odd_correction(r, kTanh);
  const Value rest_of_r = n * (-parts[1] / 2);
  return r + fma(r, correction, rest_of_r);
}

// A polynomial for each short piece of the axis, with its coefficients looked up in registers.
template <size_t kTerms, size_t kPieces>
Value erf_by_pieces(Value magnitude, double width, const double (&coefficients)[kTerms][kPieces]) {
  // A table's index is the piece's number, with no bias.
  constexpr double kShifter = 0x1.8p23;
  const Value shifted = fma(magnitude, 1 / width, kShifter);
  const Value r = fma(shifted - kShifter, -width, magnitude);
  const auto coefficient = [&](size_t power) { return look_up(coefficients[power], shifted.bits()); };
  size_t power = kTerms - 1;
  Value sum = coefficient(power);
  while (power-- > 0) sum = fma(sum, r, coefficient(power));
  return sum;
}

Value erf_by_halves(Value magnitude) {
  const Value near_zero = fma(magnitude, polynomial(magnitude * magnitude, kErfNearZero), magnitude);
  const Value log2_of_gap = polynomial(magnitude - 1, kErfTail);
  const Whole n = nearest_whole(log2_of_gap, 1);
  return select(magnitude >= 1, fma(-exp2_of_rest(log2_of_gap, n), power_of_two(n), 1), near_zero);
}

}  // namespace

Value exp(Value x) {
  const auto [n, r] = reduce(clamp(x, -exp2_limit(x) * ln2, exp2_limit(x) * ln2));
  return scale(fma(polynomial(r, kExp), r, 1), n);
}

Value exp2(Value x) {
  const Value bounded = clamp(x, -exp2_limit(x), exp2_limit(x));
  const Whole n = nearest_whole(bounded, 1);
  return scale(exp2_of_rest(bounded, n), n);
}

Value expm1(Value x) {
  // With s = 2^n the result is s (e^r - 1) + (s - 1). It is computed halved, as s alone may overflow.
  const auto [n, r] = reduce(clamp(x, -precision_limit(x) * ln2, (exponent_bias(x) + 1.25) * ln2));
  const Value near_zero = identity_plus(r, kExpm1);
  const Value half_s = power_of_two(predecessor(n));
  return select(n.value == 0, copysign(near_zero, x), 2 * fma(half_s, near_zero, half_s - 0.5));
}

Value sinh(Value x) {
  const Value half = half_exp_of_magnitude(x);
  return select(abs(x) < 1, odd_polynomial(x, kSinh), copysign(half - 0.25 / half, x));
}

Value cosh(Value x) {
  const Value half = half_exp_of_magnitude(x);
  return half + 0.25 / half;
}

Value tanh(Value x) {
  // The addition formula, given that tanh(n ln 2 / 2) = (2^n - 1) / (2^n + 1).
  const double limit = precision_limit(x) * ln2 / 2;
  const Value bounded = clamp(x, -limit, limit);
  const Whole n = nearest_whole(bounded, 2 * log2e);
  const Value t = tanh_of_rest(bounded, n.value);
  const Value below = -(1 - power_of_two(n));  // -0 when n is 0, which keeps the sign of a zero
  const Value above = 1 + power_of_two(n);
  return fma(above, t, below) / fma(below, t, above);
}

Value erf(Value x) {
  const Value magnitude = at_most(abs(x), is_f32(x) ? 4 : 6);  // where erf has reached 1
  if (!is_f32(x) || !x.target().has_avx2) return copysign(erf_by_halves(magnitude), x);
  return copysign(x.target().has_avx512 ? erf_by_pieces(magnitude, kErfIn16PiecesWidth, kErfIn16Pieces)
                                        : erf_by_pieces(magnitude, kErfIn4PiecesWidth, kErfIn4Pieces),
                  x);
}

Value erfc(Value x) {
  const Value a = at_most(abs(x), is_f32(x) ? 10.25 : 27.5);  // where erfc has reached 0
  const Value t = a / (a + 2);
  const Value factor = fma(t, polynomial(t - 0.5, kErfc), 1) / fma(a, 2, 1);
  // The rest is e^(-a^2), which would magnify the rounding error of the square by a^2.
  const Value square = a * a;
  const auto [n, r] = reduce(-square);
  const Value tail = scale(fma(factor, identity_plus(r - fma(a, a, -square), kExpm1), factor), n);
  return select(x < 0, 2 - tail, tail);
}

}  // namespace plait::codegen::math
