#include <numbers>
#include <span>
#include <string_view>

#include "codegen/llvm/math/angles.h"
#include "codegen/llvm/math/coefficients.h"
#include "codegen/llvm/math/float_parts.h"
#include "codegen/llvm/math/functions.h"

namespace plait::codegen::math {
namespace {

using std::numbers::pi;

Value cosine_near_zero(Value x) {
  const Value square = x * x;
  return fma(square, polynomial(square, kCos), 1);
}

Value sine_after_quarters(const ReducedAngle& angle, int extra_quarters) {
  const Value quarters = angle.quarters + extra_quarters;
  const Value sine = odd_polynomial(angle.rest, kSin), cosine = cosine_near_zero(angle.rest);
  const Value value = select((quarters & 1) == 0, sine, cosine);
  const Value sign = (quarters & 2) << (ir::bit_size(value.dtype()) - 2);
  return (value.bits() ^ sign).reinterpret(value.dtype());
}

Value sine_of(const ReducedAngle& angle) { return sine_after_quarters(angle, 0); }
Value cosine_of(const ReducedAngle& angle) { return sine_after_quarters(angle, 1); }

Value tangent_of(const ReducedAngle& angle) {
  const Value sine = odd_polynomial(angle.rest, kSin), cosine = cosine_near_zero(angle.rest);
  const Value is_even = (angle.quarters & 1) == 0;
  const Value dividend = select(is_even, sine, -cosine);
  return dividend / select(is_even, cosine, sine);
}

// The detour gives the whole result, so that a sine and a cosine of one angle share all their usual work.
template <Value (*kFunction)(const ReducedAngle&)>
Value of_any_angle(std::string_view name, Value x) {
  const Formula of_huge_angle = [](std::span<const Value> huge) {
    return kFunction(reduce_huge_angle(huge[0]));
  };
  const Value usual = kFunction(reduce_angle(x));
  return select_rarely(is_huge_angle(x), [&] { return out_of_line(name, of_huge_angle, {x}); }, usual);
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

Value sin(Value x) { return of_any_angle<sine_of>("sin", x); }
Value cos(Value x) { return of_any_angle<cosine_of>("cos", x); }
Value tan(Value x) { return of_any_angle<tangent_of>("tan", x); }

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
