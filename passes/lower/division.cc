#include "passes/lower/division.h"

namespace plait::passes {
namespace {

using ir::Op;

ValueId with_constant(Scope& scope, Op op, ValueId value, uint64_t constant) {
  return scope.compute(op, {value, scope.constant({scope.type_of(value).dtype, constant})});
}

ValueId cast(const Scope& scope, ValueId value, DType dtype) {
  return scope.type_of(value).dtype == dtype ? value : scope.compute(Op::cast, dtype, {value});
}

// Granlund and Montgomery's: with t the high half of n * factor, n / d is (t + ((n - t) >> first)) >> second.
struct Reciprocal {
  ValueId factor;
  ValueId first;
  ValueId second;
};

DType unsigned_of(int bits) {
  return bits == 8 ? DType::u8 : bits == 16 ? DType::u16 : bits == 32 ? DType::u32 : DType::u64;
}

// How many bits a u64 takes, read from the exponent of a float.
ValueId bit_length(Scope& scope, ValueId value) {
  constexpr uint64_t kExponentOfAHalf = 1022;
  constexpr uint64_t kFractionBits = 52;
  // With no two ones in a row, it cannot round up to a power of two.
  const ValueId sparse = scope.compute(
      Op::bit_and, {value, scope.compute(Op::bit_not, {with_constant(scope, Op::shift_right, value, 1)})});
  const ValueId bits = scope.compute(Op::bitcast, DType::u64, {cast(scope, sparse, DType::f64)});
  const ValueId exponent = with_constant(scope, Op::shift_right, bits, kFractionBits);
  return with_constant(scope, Op::sub, with_constant(scope, Op::maximum, exponent, kExponentOfAHalf),
                       kExponentOfAHalf);
}

// The first binary places of a quotient of two u64 values that is below 1.
ValueId binary_places(Scope& scope, ValueId dividend, ValueId divisor, int places) {
  if (places < 64)
    return scope.compute(Op::floor_div, {with_constant(scope, Op::shift_left, dividend, places), divisor});
  // No op divides 128 bits, so this is long division.
  enum : uint8_t { kQuotient, kLeft };
  const auto step = [&](Scope& inner, const Expr& /*counter*/, const State& state) {
    const ValueId left = state[kLeft];
    const ValueId gap = inner.compute(Op::sub, {divisor, left});
    const ValueId fits = inner.compute(Op::less_equal, {gap, left});
    return State{
        inner.compute(Op::add, {with_constant(inner, Op::shift_left, state[kQuotient], 1),
                                cast(inner, fits, DType::u64)}),
        inner.select(fits, inner.compute(Op::sub, {left, gap}), inner.compute(Op::add, {left, left}))};
  };
  return scope.loop(ir::LoopKind::serial, 0, places, {scope.constant({DType::u64, 0}), dividend},
                    step)[kQuotient];
}

// Of an unsigned integer that is not 0.
Reciprocal reciprocal_of(Scope& scope, ValueId divisor) {
  const DType dtype = scope.type_of(divisor).dtype;
  const ValueId wide = cast(scope, divisor, DType::u64);
  const ValueId bits = bit_length(scope, with_constant(scope, Op::sub, wide, 1));
  const ValueId power = scope.compute(Op::shift_left, {scope.constant({DType::u64, 1}), bits});
  const ValueId excess = binary_places(scope, scope.compute(Op::sub, {power, wide}), wide, bit_size(dtype));
  const ValueId shift = cast(scope, bits, dtype);
  const ValueId first = with_constant(scope, Op::minimum, shift, 1);
  return {cast(scope, with_constant(scope, Op::add, excess, 1), dtype), first,
          scope.compute(Op::sub, {shift, first})};
}

// Of two unsigned integers with the same lanes. Both are widened or cut here, so that the back end sees
// products of narrow factors.
ValueId high_half_of_product(Scope& scope, ValueId a, ValueId b) {
  const DType dtype = scope.type_of(a).dtype;
  const auto times = [&](ValueId x, ValueId y) { return scope.compute(Op::mul, {x, y}); };
  if (const int bits = bit_size(dtype); bits < 64) {
    const DType wide = unsigned_of(2 * bits);
    const ValueId left = cast(scope, a, wide), right = cast(scope, b, wide);
    return cast(scope, with_constant(scope, Op::shift_right, times(left, right), bits), dtype);
  }
  const auto high = [&](ValueId x) { return with_constant(scope, Op::shift_right, x, 32); };
  const auto low = [&](ValueId x) { return with_constant(scope, Op::bit_and, x, 0xffffffff); };
  const auto plus = [&](ValueId x, ValueId y) { return scope.compute(Op::add, {x, y}); };
  const ValueId a_low = low(a), a_high = high(a), b_low = low(b), b_high = high(b);
  const ValueId carry = high(times(a_low, b_low));
  const ValueId middle = plus(times(a_high, b_low), carry);
  const ValueId crossed = times(a_low, b_high);
  const ValueId second_carry = high(plus(crossed, low(middle)));
  const ValueId top = times(a_high, b_high);
  return plus(plus(top, high(middle)), second_carry);
}

ValueId divide(Scope& scope, ValueId dividend, const Reciprocal& by) {
  const ValueId high =
      high_half_of_product(scope, dividend, scope.widen(by.factor, scope.type_of(dividend).lanes));
  const ValueId rest = scope.compute(Op::shift_right, {scope.compute(Op::sub, {dividend, high}), by.first});
  return scope.compute(Op::shift_right, {scope.compute(Op::add, {high, rest}), by.second});
}

}  // namespace

ValueId lower_shared_division(Scope& scope, Scope& divisor_home, Op op, ValueId dividend, ValueId divisor) {
  Scope& home = divisor_home;
  const DType dtype = scope.type_of(dividend).dtype;
  const DType natural_dtype = unsigned_of(bit_size(dtype));
  const ValueId magnitude = cast(home, home.compute(Op::abs, {divisor}), natural_dtype);
  const ValueId positive = with_constant(home, Op::maximum, magnitude, 1);
  const Reciprocal reciprocal = reciprocal_of(home, positive);
  // All ones, unless the divisor is 0, which gives 0.
  const ValueId unless_zero =
      home.compute(Op::neg, {cast(home, with_constant(home, Op::minimum, magnitude, 1), dtype)});

  ValueId quotient = 0;
  if (is_signed(dtype)) {
    // floor(a / d) is floor(-a / -d), and floor(a / d) is ~(~a / d), given a < 0 < d. Minus the lowest a
    // wraps to itself, which is right without a sign.
    const ValueId flips = with_constant(home, Op::shift_right, divisor, bit_size(dtype) - 1);
    const ValueId flipped = scope.compute(Op::bit_xor, {dividend, flips});
    const ValueId is_negative = scope.compute(Op::less, {flipped, flips});
    const ValueId sign = scope.compute(Op::neg, {cast(scope, is_negative, dtype)});
    const ValueId natural = scope.compute(Op::bit_xor, {scope.compute(Op::sub, {flipped, flips}), sign});
    quotient = scope.compute(
        Op::bit_xor,
        {cast(scope, divide(scope, cast(scope, natural, natural_dtype), reciprocal), dtype), sign});
  } else {
    quotient = divide(scope, dividend, reciprocal);
  }
  const ValueId result =
      op == Op::floor_div ? quotient
                          : scope.compute(Op::sub, {dividend, scope.compute(Op::mul, {quotient, divisor})});
  return scope.compute(Op::bit_and, {result, unless_zero});
}

}  // namespace plait::passes
