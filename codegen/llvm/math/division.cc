#include "codegen/llvm/math/division.h"

#include <array>
#include <cmath>

#include "codegen/llvm/math/float_parts.h"

namespace plait::codegen::math {
namespace {

struct Division {
  Value quotient;
  Value remainder;
};

// Vector units seldom divide integers, but a float with enough bits gives the same whole part. LLVM turns a
// division by a constant into a multiplication.
Value truncated_quotient(Value a, Value b) {
  const int width = ir::bit_size(a.dtype());
  if (b.constant() || width == 64 || a.context().lanes == 1) return a / b;
  if (width == 32) return (a.convert(DType::f64) / b.convert(DType::f64)).convert(a.dtype());
  return (a.convert(DType::f32) / b.convert(DType::f32)).convert(DType::i32).convert(a.dtype());
}

Division divide_integers(Value a, Value b) {
  const bool is_signed = ir::is_signed(a.dtype());
  const Value may_trap = is_signed ? (b == 0) | (b == -1) : b == 0;
  const Value divisor = select(may_trap, 1, b);
  Value quotient = truncated_quotient(a, divisor);
  Value remainder = a - quotient * divisor;
  if (is_signed) {
    const Value rounded_up = (remainder != 0) & ((remainder ^ divisor) < 0);
    quotient = select(rounded_up, quotient - 1, quotient);
    remainder = select(rounded_up, remainder + divisor, remainder);
  }
  return {select(may_trap, a * b, quotient), remainder};
}

// The rounded a / b without its fraction, and what that leaves of a, for a divisor that has no minus sign.
// The remainder is exact unless the quotient overflows. If the quotient is small enough that floats hold
// every whole number near it, the remainder is nearer to zero than b, on either side.
Division divide_once(Value a, Value b) {
  const Value quotient = trunc(a / b);
  // An infinite divisor has a quotient of 0, and their product would be NaN.
  const double largest = ir::Literal{b.dtype(), ir::Literal::highest(b.dtype()).bits - 1}.to_double();
  return {quotient, fma(-quotient, at_most(b, largest), a)};
}

// C's fmod. Each step is a long division's, with a whole significand for its digit.
Value truncated_remainder(Value a, Value b) {
  if (!a.target().has_fma) return call_libm("fmod", std::array{a, b});
  const Value divisor = abs(b);
  const auto step = [&](const State& left) {
    // Any multiple of the divisor serves, and a large one keeps the quotient finite.
    Value multiple = divisor;
    for (int times = 0; times < 2; ++times) {
      const Value larger = multiple * std::ldexp(1.0, exponent_bias(a) - 23);
      multiple = select(larger < abs(left[0]), larger, multiple);
    }
    return State{divide_once(left[0], multiple).remainder};
  };
  const Value left = iterate({abs(a)}, step, [&](const State& state) { return abs(state[0]) >= divisor; })[0];
  return copysign(select(left < 0, left + divisor, left), a);
}

Value is_rounded_up(Value truncated, Value b) { return (truncated != 0) & ((truncated < 0) ^ (b < 0)); }

Value any_float_remainder(std::span<const Value> operands) {
  const Value b = operands[1];
  const Value truncated = truncated_remainder(operands[0], b);
  return copysign(select(is_rounded_up(truncated, b), truncated + b, truncated), b);
}

// The quotient comes from the exact remainder, as floor(a / b) is one too high when the division rounds up.
// These are Python's steps, whose roundings show in a large quotient.
Value any_float_quotient(std::span<const Value> operands) {
  const Value a = operands[0], b = operands[1];
  const Value truncated = truncated_remainder(a, b);
  const Value multiple = (a - truncated) / b;
  const Value nearly_whole = select(is_rounded_up(truncated, b), multiple - 1, multiple);
  const Value below = floor(nearly_whole);
  const Value whole = select(nearly_whole - below > 0.5, below + 1, below);
  const Value ratio = a / b;
  return select(b == 0, ratio, select(nearly_whole == 0, copysign(0, ratio), whole));
}

// Of a and b, both negated if b has a minus sign.
Division divide_by_magnitude(Value a, Value b) {
  return divide_once((a.bits() ^ (b.bits() & b.like(-0.0).bits())).reinterpret(a.dtype()), abs(b));
}

Value float_remainder(Value a, Value b) {
  if (!a.target().has_fma) return any_float_remainder(std::array{a, b});
  const Value left = divide_by_magnitude(a, b).remainder;
  return select_rarely(
      abs(left) >= abs(b), [&] { return out_of_line("mod", any_float_remainder, {a, b}); },
      copysign(select(left < 0, left + abs(b), left), b));
}

Value float_quotient(Value a, Value b) {
  if (!a.target().has_fma) return any_float_quotient(std::array{a, b});
  const auto [quotient, left] = divide_by_magnitude(a, b);
  // Below this, Python's roundings add up to less than a half, so that it gives the exact floor.
  const double limit = std::ldexp(1.0, fraction_bits(a) - 2);
  return select_rarely(
      abs(quotient) >= limit, [&] { return out_of_line("floor_div", any_float_quotient, {a, b}); },
      quotient - select(left < 0, a.like(1), 0));
}

}  // namespace

Value floor_div(Value a, Value b) {
  return ir::is_float(a.dtype()) ? float_quotient(a, b) : divide_integers(a, b).quotient;
}

Value mod(Value a, Value b) {
  return ir::is_float(a.dtype()) ? float_remainder(a, b) : divide_integers(a, b).remainder;
}

}  // namespace plait::codegen::math
