#include "codegen/llvm/math/angles.h"

#include <bit>
#include <numbers>

#include "codegen/llvm/math/coefficients.h"
#include "codegen/llvm/math/double_word.h"
#include "codegen/llvm/math/float_parts.h"

namespace plait::codegen::math {
namespace {

// An angle as a whole number times the power of two that a row of kTurns stands for.
struct Factored {
  Value whole;  // an f64, with at most kTurnRowBits more bits than the angle's significand
  Value row;
};

Factored factor(Value x) {
  constexpr int kRowShift = std::countr_zero(unsigned{kTurnRowBits});
  const Value field = (abs(x).bits() >> fraction_bits(x)).convert(DType::i32);
  const Value last_place = field - (exponent_bias(x) + fraction_bits(x));
  const Value row = at_least(last_place + kTurnRowBits, 0) >> kRowShift;
  const Value wide = x.convert(DType::f64);
  const Value inverse_field = exponent_bias(wide) + kTurnRowBits - (row << kRowShift);
  return {wide * (inverse_field.convert(DType::u64) << fraction_bits(wide)).reinterpret(DType::f64), row};
}

// What is left of a number of turns without the whole ones, exactly.
Value fraction(Value turns) { return turns - round(turns); }

// The same, without the nearest whole number of quarters.
ReducedAngle without_quarters(Value turns) {
  const Whole n = nearest_whole(turns, 4);
  return {n.biased - exponent_bias(turns), fma(n.value, -0.25, turns)};
}

// No f32 is nearer to a quarter than 2^-32 turns, so the sum needs 58 binary places, which two parts give.
ReducedAngle reduce_huge_f32(const Factored& angle) {
  constexpr size_t kRows = 8;
  const auto part = [&](int number) { return gather(std::span(kTurns[number]).first(kRows), angle.row); };
  const DoubleWord first = exact_product(angle.whole, part(0));
  const auto [quarters, rest] = without_quarters(fraction(first.high) + first.low);
  const Value radians = fma(angle.whole, part(1), rest) * (2 * std::numbers::pi);
  return {quarters.convert(DType::u32), radians.convert(DType::f32)};
}

// No f64 is nearer than 2^-64 turns, so the sum needs 119 places.
ReducedAngle reduce_huge_f64(const Factored& angle) {
  const auto product = [&](int number) {
    return exact_product(angle.whole, gather(kTurns[number], angle.row));
  };
  const DoubleWord first = product(0), second = product(1), third = product(2);
  // Only these three words can hold whole turns. The first two end at the 53rd place, so their sum is exact.
  const DoubleWord leading = exact_sum(fraction(first.high) + fraction(first.low), fraction(second.high));
  const auto [quarters, rest] = without_quarters(leading.high);
  DoubleWord turns{rest, fma(angle.whole, gather(kTurns[3], angle.row), third.low)};
  // Any of these may cancel the sum so far.
  for (const Value& term : {second.low, third.high, leading.low}) {
    const DoubleWord sum = exact_sum(turns.high, term);
    turns = {sum.high, turns.low + sum.low};
  }
  const std::span<const double> half_pi = kHalfPiParts.f64;
  return {quarters,
          fma(turns.high, 4 * half_pi[0], fma(turns.high, 4 * half_pi[1], turns.low * (4 * half_pi[0])))};
}

}  // namespace

Value is_huge_angle(Value x) { return abs(x) > (is_f32(x) ? 0x1p17 : 0x1p40); }

ReducedAngle reduce_angle(Value x) {
  const Whole n = nearest_whole(x, 2 / std::numbers::pi);
  Value rest = x;
  for (const double part : kHalfPiParts.of(x)) rest = fma(n.value, -part, rest);
  return {n.biased - exponent_bias(x), rest};
}

ReducedAngle reduce_huge_angle(Value x) {
  return is_f32(x) ? reduce_huge_f32(factor(x)) : reduce_huge_f64(factor(x));
}

}  // namespace plait::codegen::math
