#include <array>
#include <numbers>
#include <string_view>

#include "codegen/llvm/math/coefficients.h"
#include "codegen/llvm/math/float_parts.h"
#include "codegen/llvm/math/functions.h"

namespace plait::codegen::math {
namespace {

using std::numbers::pi;

// An angle as a whole number of quarter turns, and the sine and cosine of what is left.
struct Reduced {
  Value quarters;  // an integer, right in its low two bits
  Value sine;
  Value cosine;
};

Reduced reduce(Value x) {
  const Whole n = nearest_whole(x, 2 / pi);
  Value r = x;
  for (const double part : kHalfPiParts.of(x)) r = fma(n.value, -part, r);
  const Value square = r * r;
  return {n.biased - exponent_bias(x), odd_polynomial(r, kSin), fma(square, polynomial(square, kCos), 1)};
}

// Three parts of pi / 2 are too few for a huge angle.
Value unless_huge(Value x, Value result, std::string_view libm_name) {
  const Value is_huge = abs(x) > (is_f32(x) ? 0x1p17 : 0x1p30);
  return select_rarely(is_huge, [&] { return call_libm(libm_name, std::array{x}); }, result);
}

Value sine_after_quarters(const Reduced& angle, int extra_quarters) {
  const Value quarters = angle.quarters + extra_quarters;
  const Value value = select((quarters & 1) == 0, angle.sine, angle.cosine);
  const Value sign = (quarters & 2) << (ir::bit_size(value.dtype()) - 2);
  return (value.bits() ^ sign).reinterpret(value.dtype());
}

// The angle of the point (run, rise), where neither is negative.
Value first_quadrant_angle(Value rise, Value run) {
  const Value is_steep = rise > run;
  const Value slope = select(is_steep, run, rise) / select(is_steep, rise, run);
  const Value angle = odd_polynomial(slope, kAtan);
  return select(is_steep, pi / 2 - angle, angle);
}

Value other_leg(Value x) { return sqrt(fma(-x, x, 1)); }

}  // namespace

Value sin(Value x) { return unless_huge(x, sine_after_quarters(reduce(x), 0), "sin"); }
Value cos(Value x) { return unless_huge(x, sine_after_quarters(reduce(x), 1), "cos"); }

Value tan(Value x) {
  const auto [quarters, sine, cosine] = reduce(x);
  const Value is_even = (quarters & 1) == 0;
  return unless_huge(x, select(is_even, sine, -cosine) / select(is_even, cosine, sine), "tan");
}

Value atan(Value x) { return copysign(first_quadrant_angle(abs(x), x.like(1)), x); }
Value asin(Value x) { return copysign(first_quadrant_angle(abs(x), other_leg(x)), x); }

Value acos(Value x) {
  const Value angle = first_quadrant_angle(other_leg(x), abs(x));
  return select(x < 0, pi - angle, angle);
}

Value atan2(Value y, Value x) {
  const Value rise = abs(y);
  const Value run = abs(x);
  // Two zeros or two infinities have no slope.
  const Value on_diagonal = select(rise == 0, rise, pi / 4);
  const Value angle = select(rise == run, on_diagonal, first_quadrant_angle(rise, run));
  return copysign(select(copysign(1, x) < 0, pi - angle, angle), y);
}

}  // namespace plait::codegen::math
