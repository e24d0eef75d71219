#include "passes/complex/formulas.h"

#include <cmath>
#include <limits>
#include <numbers>

#include "ir/check.h"

namespace plait::passes::complex {
namespace {

using ir::Op;
using std::numbers::ln2, std::numbers::pi;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct Format {
  double epsilon;
  double least_normal;
  double largest;
};

template <class Float>
constexpr Format kFormat{std::numeric_limits<Float>::epsilon(), std::numeric_limits<Float>::min(),
                         std::numeric_limits<Float>::max()};

Format format_of(Real x) { return x.dtype() == ir::DType::f32 ? kFormat<float> : kFormat<double>; }

Real atan2(Real y, Real x) { return y.apply(Op::atan2, {x}); }
Real is_infinite(Real x) { return equal(abs(x), x.constant(kInfinity)); }
Real is_not_finite(Real x) { return !(abs(x) < kInfinity); }
Real has_infinity(Parts z) { return is_infinite(z.re) | is_infinite(z.im); }
Real larger_part(Parts z) { return maximum(abs(z.re), abs(z.im)); }
// Whether 1 is negligible beside it.
Real is_huge(Parts z) {
  const double bound = 1 / format_of(z.re).epsilon;
  return (abs(z.re) > bound) | (abs(z.im) > bound);
}

Parts scaled(Parts z, Real factor) { return {z.re * factor, z.im * factor}; }
Parts times_i(Parts z) { return {-z.im, z.re}; }
Parts over_i(Parts z) { return {z.im, -z.re}; }
Parts one_like(Parts z) { return {z.re.constant(1), z.re.constant(0)}; }

Parts multiply(Parts z, Parts w) { return {z.re * w.re - z.im * w.im, z.re * w.im + z.im * w.re}; }

// `down` if a sum of the parts could overflow, `up` if they are near the subnormals, and otherwise 1.
Real safe_scale(Parts z, double down, double up) {
  const Format format = format_of(z.re);
  const Real size = larger_part(z);
  return select(size > format.largest / 4, size.constant(down),
                select(size < format.least_normal / format.epsilon, size.constant(up), size.constant(1)));
}

// Smith's method divides by the larger part of the divisor first.
Parts divide(Parts dividend, Parts divisor) {
  const double up = std::pow(format_of(divisor.re).epsilon, -2);
  const Real above = safe_scale(dividend, 0.5, up), below = safe_scale(divisor, 0.5, up);
  const Parts given = scaled(divisor, below);
  // Turning both by a right angle makes the divisor's real part the larger one.
  const Real turns = abs(given.re) < abs(given.im);
  const Parts w = select(turns, over_i(given), given);
  const Parts unturned = scaled(dividend, above);
  const Parts z = select(turns, over_i(unturned), unturned);
  // The quotient of two zeros or of two infinities would be NaN.
  const Real ratio = select(is_zero(w.im), w.im, copysign(1, w.im)) * copysign(1, w.re);
  const Real slope = select(equal(abs(w.re), abs(w.im)), ratio, w.im / w.re);
  const Real length = w.re + w.im * slope;
  return scaled({(z.re + z.im * slope) / length, (z.im - z.re * slope) / length}, below / above);
}

Parts square_root(Parts z) {
  const double epsilon = format_of(z.re).epsilon;
  const Parts near = scaled(z, safe_scale(z, 0.25, 1 / (epsilon * epsilon)));
  const Real larger =
      sqrt((abs(near.re) + near.re.apply(Op::hypot, {near.im})) * 0.5) * safe_scale(z, 2, epsilon);
  const Real smaller = select(is_zero(larger), larger, abs(z.im) / (larger * 2));
  const Real is_left = z.re < 0;
  const Parts root{select(is_left, smaller, larger), copysign(select(is_left, larger, smaller), z.im)};
  return select(is_infinite(z.im), Parts{abs(z.im), z.im}, root);
}

// The logarithm `op` of the absolute value. `per_nat` is that logarithm of e.
Real log_of_length(Parts z, Op op = Op::log, double per_nat = 1) {
  const Real larger = larger_part(z), smaller = abs(z.re).apply(Op::minimum, {abs(z.im)});
  const Real ratio = select(equal(larger, smaller), larger.constant(1), smaller / larger);
  const Real sum = larger.apply(op) + (ratio * ratio).apply(Op::log1p) * (0.5 * per_nat);
  return select(has_infinity(z), sum.constant(kInfinity), sum);
}

Parts logarithm(Parts z, Op op = Op::log, double per_nat = 1) {
  return {log_of_length(z, op, per_nat), atan2(z.im, z.re) * per_nat};
}

Parts log_of_one_plus(Parts z) {
  const Parts far = logarithm({z.re + 1, z.im});
  const Real near = (z.re * (z.re + 2) + z.im * z.im).apply(Op::log1p) * 0.5;
  return {select(larger_part(z) < 0.5, near, far.re), far.im};
}

// Whether a growing function of it could overflow, though its product with a sine or a cosine does not. The
// function is then applied to half of it.
Real is_near_overflow(Real x) { return x > std::log(format_of(x).largest) - 1; }

// `op` is exp or exp2. The imaginary part is in radians.
Parts exponential(Parts z, Op op = Op::exp) {
  const Real halves = is_near_overflow(z.re);
  const Real first = select(halves, z.re * 0.5, z.re).apply(op);
  const Real second = select(halves, first, first.constant(1));
  const Real has_no_angle = is_not_finite(z.im) & is_infinite(z.re);
  const Real im = select(has_no_angle & is_zero(first), first, first * z.im.apply(Op::sin) * second);
  return {select(has_no_angle, first, first * z.im.apply(Op::cos) * second), select(is_zero(z.im), z.im, im)};
}

Parts exponential_less_one(Parts z) {
  const Parts whole = exponential(z);
  const Real half_sine = (z.im * 0.5).apply(Op::sin);
  const Real near = z.re.apply(Op::expm1) * z.im.apply(Op::cos) - half_sine * half_sine * 2;
  return {select(abs(z.re) < 1, near, whole.re + -1), whole.im};
}

// sinh(x) and cosh(x), each but for a factor that is to be applied last.
struct Hyperbolic {
  Real sine;
  Real cosine;
  Real factor;
};

Hyperbolic hyperbolic(Real x) {
  const Real halves = is_near_overflow(abs(x));
  const Real argument = select(halves, x * 0.5, x);
  const Real cosine = argument.apply(Op::cosh);
  return {argument.apply(Op::sinh), cosine, select(halves, cosine * 2, x.constant(1))};
}

Parts hyperbolic_sine(Parts z) {
  const auto [sine, cosine, factor] = hyperbolic(z.re);
  const Real keeps_re = is_not_finite(z.im) & (is_zero(z.re) | is_infinite(z.re));
  return {select(keeps_re, z.re, sine * z.im.apply(Op::cos) * factor),
          select(is_zero(z.im), z.im, cosine * z.im.apply(Op::sin) * factor)};
}

Parts hyperbolic_cosine(Parts z) {
  const auto [sine, cosine, factor] = hyperbolic(z.re);
  const Real has_no_angle = is_not_finite(z.im);
  const Real im = select(has_no_angle & is_zero(z.re), z.re, sine * z.im.apply(Op::sin) * factor);
  return {select(has_no_angle & is_infinite(z.re), cosine, cosine * z.im.apply(Op::cos) * factor),
          select(is_zero(z.im), z.im * copysign(1, z.re), im)};
}

// Kahan's formula. Far from the imaginary axis the real part is 1, and the imaginary part decays.
Parts hyperbolic_tangent(Parts z) {
  const Real tangent = z.im.apply(Op::tan), secant_squared = tangent * tangent + 1;
  const Real sine = z.re.apply(Op::sinh), cosine = sqrt(sine * sine + 1);
  const Real divisor = secant_squared * (sine * sine) + 1;
  const Parts near{secant_squared * cosine * sine / divisor, tangent / divisor};
  const Real decay = (-abs(z.re)).apply(Op::exp);
  const Parts far{copysign(1, z.re), tangent / secant_squared * 4 * decay * decay};
  const Real has_angle = abs(z.im) < kInfinity;
  const Real is_far = abs(z.re) > 1 - std::log(format_of(z.re).epsilon) / 2;
  const Parts finite = select(is_far & has_angle, far, near);
  const Parts all = select(is_infinite(z.re) & !has_angle, Parts{far.re, copysign(0, z.im)}, finite);
  return {select(is_zero(z.re), z.re, all.re), select(is_zero(z.im), z.im, all.im)};
}

// Kahan's formulas for the inverse sine and cosine, whose imaginary parts differ only in sign.
struct InverseSine {
  Real angle;       // the real part of asin
  Real complement;  // the real part of acos
  Real height;      // the imaginary part of asin
};

InverseSine inverse_sine(Parts z) {
  const Parts below = square_root({1 - z.re, -z.im}), above = square_root({z.re + 1, z.im});
  const Real is_far = is_huge(z), is_on_axis = is_zero(z.re);
  const Real angle = atan2(z.re, select(is_far, abs(z.im), below.re * above.re - below.im * above.im));
  const Real complement = atan2(select(is_far, abs(z.im), below.re), select(is_far, z.re, above.re)) *
                          select(is_far, z.re.constant(1), z.re.constant(2));
  const Real height =
      select(is_far, log_of_length(z) + ln2, (below.re * above.im - below.im * above.re).apply(Op::asinh));
  return {select(is_on_axis, z.re, angle), select(is_on_axis, z.re.constant(pi / 2), complement),
          copysign(height, z.im)};
}

Parts arcsine(Parts z) {
  const InverseSine inverse = inverse_sine(z);
  return {inverse.angle, inverse.height};
}

Parts arccosine(Parts z) {
  const InverseSine inverse = inverse_sine(z);
  return {inverse.complement, -inverse.height};
}

Parts inverse_hyperbolic_tangent(Parts z) {
  const Real x = abs(z.re), y = z.im;
  const Real distance = (1 - x).apply(Op::hypot, {y});  // from the pole
  const Real re = select(distance < format_of(x).epsilon, (ln2 - distance.apply(Op::log)) * 0.5,
                         (x / distance / distance * 4).apply(Op::log1p) * 0.25);
  const Real is_far = is_infinite(y) | (is_huge(z) & !is_nan(x) & !is_nan(y));
  return {copysign(select(is_zero(x) | has_infinity(z), x.constant(0), re), z.re),
          select(is_far, copysign(pi / 2, y), atan2(y * 2, (1 - x) * (x + 1) - y * y) * 0.5)};
}

// The logarithm's error grows with the exponent, so a c64 works in c128.
Parts power(Parts base, Parts exponent) {
  const auto in = [](ir::DType dtype, Parts z) { return Parts{z.re.cast(dtype), z.im.cast(dtype)}; };
  const Parts wide = exponential(multiply(in(ir::DType::f64, exponent), logarithm(in(ir::DType::f64, base))));
  const Real zero = base.re.constant(0);
  const Real vanishes = is_zero(base.re) & is_zero(base.im) & (exponent.re > 0);
  return select(is_zero(exponent.re) & is_zero(exponent.im), one_like(base),
                select(vanishes, Parts{zero, zero}, in(zero.dtype(), wide)));
}

}  // namespace

Parts apply(Op op, Parts z) {
  switch (op) {
    case Op::neg:
      return {-z.re, -z.im};
    case Op::conj:
      return {z.re, -z.im};
    case Op::sqrt:
      return square_root(z);
    case Op::rsqrt:
      return divide(one_like(z), square_root(z));
    case Op::exp:
      return exponential(z);
    case Op::exp2:
      return exponential({z.re, z.im * ln2}, op);
    case Op::expm1:
      return exponential_less_one(z);
    case Op::log:
      return logarithm(z);
    case Op::log2:
      return logarithm(z, op, std::numbers::log2e);
    case Op::log10:
      return logarithm(z, op, std::numbers::log10e);
    case Op::log1p:
      return log_of_one_plus(z);
    case Op::sin:
      return over_i(hyperbolic_sine(times_i(z)));
    case Op::cos:
      return hyperbolic_cosine(times_i(z));
    case Op::tan:
      return over_i(hyperbolic_tangent(times_i(z)));
    case Op::sinh:
      return hyperbolic_sine(z);
    case Op::cosh:
      return hyperbolic_cosine(z);
    case Op::tanh:
      return hyperbolic_tangent(z);
    case Op::asin:
      return arcsine(z);
    case Op::acos:
      return arccosine(z);
    case Op::atan:
      return over_i(inverse_hyperbolic_tangent(times_i(z)));
    case Op::asinh:
      return times_i(arcsine(over_i(z)));
    case Op::acosh: {
      const Parts turned = arccosine(z);
      return {abs(turned.im), copysign(turned.re, z.im)};
    }
    case Op::atanh:
      return inverse_hyperbolic_tangent(z);
    default:
      ir::fail("an op of one complex operand has a formula");
  }
}

Parts apply(Op op, Parts z, Parts w) {
  switch (op) {
    case Op::add:
      return {z.re + w.re, z.im + w.im};
    case Op::sub:
      return {z.re - w.re, z.im - w.im};
    case Op::mul:
      return multiply(z, w);
    case Op::div:
      return divide(z, w);
    case Op::pow:
      return power(z, w);
    default:
      ir::fail("an op of two complex operands has a formula");
  }
}

}  // namespace plait::passes::complex
