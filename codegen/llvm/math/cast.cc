#include "codegen/llvm/math/cast.h"

#include <cmath>

namespace plait::codegen::math {
namespace {

constexpr uint32_t kF32Infinity = 0x7f800000;
constexpr uint32_t kHalfSign = 0x8000;
constexpr uint32_t kF16Infinity = 0x7c00;
constexpr uint32_t kF16SmallestNormal = 0x0400;
constexpr uint32_t kF16NaN = 0x7e00;
constexpr uint32_t kBf16NaN = 0x7fc0;
constexpr int kF16DroppedBits = 13;
constexpr int kBf16DroppedBits = 16;
constexpr uint32_t kF16Rebias = (127 - 15) << 23;

Value shift_to_nearest_even(Value bits, int count) {
  return (bits + ((1 << (count - 1)) - 1) + ((bits >> count) & 1)) >> count;
}

Value from_bf16(Value x) {
  return (x.bits().convert(DType::u32) << kBf16DroppedBits).reinterpret(DType::f32);
}

Value to_bf16(Value x) {
  const Value rounded = shift_to_nearest_even(x.bits(), kBf16DroppedBits);
  return select(is_nan(x), kBf16NaN, rounded).convert(DType::u16).reinterpret(DType::bf16);
}

Value from_f16(Value x) {
  if (x.target().has_f16_conversion) return native_from_f16(x);
  const Value bits = x.bits().convert(DType::i32);
  const Value magnitude = bits & (kHalfSign - 1);
  const Value shifted = magnitude << kF16DroppedBits;
  const Value large = select(magnitude >= kF16Infinity, shifted | kF32Infinity, shifted + kF16Rebias);
  const Value subnormal = (magnitude.convert(DType::f32) * 0x1p-24).reinterpret(DType::i32);
  const Value sign = (bits & kHalfSign) << 16;
  return (sign | select(magnitude < kF16SmallestNormal, subnormal, large)).reinterpret(DType::f32);
}

Value to_f16(Value x) {
  if (x.target().has_f16_conversion) return native_to_f16(x);
  const Value magnitude = at_most(abs(x), 0x1p16);  // which is encoded as infinity
  const Value normal = shift_to_nearest_even(magnitude.bits() - kF16Rebias, kF16DroppedBits);
  // Above 0.5 the f32 values are as far apart as f16's subnormals, so the addition does the rounding.
  const Value subnormal = (magnitude + 0.5).bits() - x.like(0.5).bits();
  const Value rounded = select(is_nan(x), kF16NaN, select(magnitude < 0x1p-14, subnormal, normal));
  return (((x.bits() >> 16) & kHalfSign) | rounded).convert(DType::u16).reinterpret(DType::f16);
}

// Exact if the integer fits in 53 bits, and otherwise rounded to odd.
Value integer_to_odd_f64(Value x) {
  if (ir::bit_size(x.dtype()) < 64) return x.convert(DType::f64);
  constexpr int64_t kDropped = (1 << 11) - 1;
  constexpr int64_t kExactLimit = int64_t{1} << 53;
  const Value sticky = (x | ((x & kDropped) + kDropped)) & ~kDropped;
  const Value magnitude = select(x < 0, -x, x).bits();
  return select(magnitude < kExactLimit, x, sticky).convert(DType::f64);
}

// An f32 that rounds to the half type as `x` itself would.
Value to_f32_before(Value x, DType half) {
  if (x.dtype() == DType::f64) {
    const Value nearest = x.convert(DType::f32);
    const Value back = nearest.convert(DType::f64);
    return to_odd(nearest, back != x, abs(back) > abs(x));
  }
  // An integer that f32 would round is far past the end of f16.
  const bool rounds_once = ir::is_float(x.dtype()) || ir::bit_size(x.dtype()) <= 16 || half == DType::f16;
  return rounds_once ? x.convert(DType::f32) : to_f32_before(integer_to_odd_f64(x), half);
}

// Selects in place of llvm.fptosi.sat, which some back ends expand lane by lane.
Value saturate(Value x, DType integer) {
  const double lowest = ir::Literal::lowest(integer).to_double();
  const Value in_range_below = at_least(select(is_nan(x), 0, x), lowest);
  const ir::Literal highest = ir::Literal::highest(integer);
  if (ir::bit_size(integer) < 32) {
    return at_most(in_range_below, highest.to_double()).convert(DType::i32).convert(integer);
  }
  // A float may be unable to hold the highest integer, but it holds the power of two above.
  const Value overflows = x >= std::ldexp(1.0, ir::bit_size(integer) - (ir::is_signed(integer) ? 1 : 0));
  return select(overflows, x.splat(highest), select(overflows, 0, in_range_below).convert(integer));
}

}  // namespace

Value to_odd(Value nearest, Value is_inexact, Value is_further_from_zero) {
  const Value bits = nearest.bits();
  const Value truncated = bits - is_further_from_zero.convert(bits.dtype());
  return (truncated | is_inexact.convert(bits.dtype())).reinterpret(nearest.dtype());
}

Value cast(Value x, DType to) {
  if (x.dtype() == to) return x;
  if (const std::optional<ir::Literal> literal = x.constant()) return x.splat(literal->cast(to));
  if (x.dtype() == DType::f16) return cast(from_f16(x), to);
  if (x.dtype() == DType::bf16) return cast(from_bf16(x), to);
  if (to == DType::boolean) return x != 0;
  if (to == DType::f16) return to_f16(to_f32_before(x, to));
  if (to == DType::bf16) return to_bf16(to_f32_before(x, to));
  return ir::is_float(x.dtype()) && ir::is_integer(to) ? saturate(x, to) : x.convert(to);
}

}  // namespace plait::codegen::math
