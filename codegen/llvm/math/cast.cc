#include "codegen/llvm/math/cast.h"

#include <cmath>

#include "ir/float_format.h"

namespace plait::codegen::math {
namespace {

constexpr uint32_t kF32Infinity = 0x7f800000;
constexpr uint32_t kHalfSign = 0x8000;
constexpr uint32_t kF16Infinity = 0x7c00;
constexpr uint32_t kF16SmallestNormal = 0x0400;
constexpr uint32_t kBf16NaN = 0x7fc0;
constexpr int kF16DroppedBits = 13;
constexpr int kBf16DroppedBits = 16;
constexpr uint32_t kF16Rebias = (127 - 15) << 23;

Value shift_to_nearest_even(Value bits, int count) {
  return (bits + ((1 << (count - 1)) - 1) + ((bits >> count) & 1)) >> count;
}

bool uses_bf16_instructions(Value x) { return x.target().has_bf16_rounding && x.context().lanes >= 8; }

Value from_bf16(Value x) {
  if (uses_bf16_instructions(x)) return in_high_halves(x).reinterpret(DType::f32);
  return (x.bits().convert(DType::u32) << kBf16DroppedBits).reinterpret(DType::f32);
}

Value to_bf16(Value x) {
  const auto in_integers = [&] {
    const Value rounded = shift_to_nearest_even(x.bits(), kBf16DroppedBits);
    return select(is_nan(x), kBf16NaN, rounded).convert(DType::u16).reinterpret(DType::bf16);
  };
  if (!uses_bf16_instructions(x)) return in_integers();
  constexpr int kSubnormalClass = 1 << 5;
  const Value is_subnormal =
      call_intrinsic(x.context(), "llvm.x86.avx512.fpclass.ps.512", DType::boolean, {x, kSubnormalClass});
  return select_rarely(is_subnormal, in_integers, native_to_bf16(x));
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

// Its bits are the top half of an f16.
Value from_f8e5m2(Value x) { return from_f16((x.bits().convert(DType::u16) << 8).reinterpret(DType::f16)); }

// With its fraction lined up with an f16's, it is that f16 times 2^8, even if it is subnormal. NaN is the one
// magnitude that carries when it is incremented, and the carry completes the f16's exponent.
Value from_f8e4m3(Value x) {
  constexpr int kShift = 7;
  constexpr uint32_t kTopOfExponent = 0x4000;
  const Value extended = x.reinterpret(DType::i8).convert(DType::i16).reinterpret(DType::u16);
  const Value aligned = (extended << kShift) & (0xffff ^ kTopOfExponent);
  const Value half = aligned | ((aligned + (1 << kShift)) & kTopOfExponent);
  return from_f16(half.reinterpret(DType::f16)) * 0x1p8;
}

// To f16 or an 8-bit float, whose exponents have fewer bits than f32's.
Value to_shorter_exponent(Value x, DType to) {
  if (to == DType::f16 && x.target().has_f16_conversion) return native_to_f16(x);
  const ir::FloatFormat format = ir::format_of(to);
  const int dropped_bits = 23 - format.fraction_bits;
  const auto rebias = static_cast<uint32_t>(127 - format.bias) << 23;
  // What the first magnitude past the finite ones would stand for, if it were a number.
  const double overflow = ir::Literal{DType::f32, (format.overflow() << dropped_bits) + rebias}.to_double();
  const Value magnitude = at_most(abs(x), overflow);
  const Value normal = shift_to_nearest_even(magnitude.bits() - rebias, dropped_bits);
  // Above this the f32 values are as far apart as the subnormals, so the addition does the rounding.
  const double offset = std::ldexp(1.0, dropped_bits + 1 - format.bias);
  const Value subnormal = (magnitude + offset).bits() - x.like(offset).bits();
  const Value rounded =
      select(is_nan(x), static_cast<uint32_t>(format.quiet_nan()),
             select(magnitude < ir::Literal::smallest_normal(to).to_double(), subnormal, normal));
  const Value sign = (x.bits() >> (32 - ir::bit_size(to))) & static_cast<uint32_t>(format.sign());
  return (sign | rounded).convert(to == DType::f16 ? DType::u16 : DType::u8).reinterpret(to);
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

// An f32 that rounds to the narrow float as `x` itself would.
Value to_f32_before(Value x, DType narrow) {
  if (x.dtype() == DType::f64) {
    const Value nearest = x.convert(DType::f32);
    const Value back = nearest.convert(DType::f64);
    return to_odd(nearest, back != x, abs(back) > abs(x));
  }
  // An integer that f32 would round is far past the end of all but bf16.
  const bool rounds_once = ir::is_float(x.dtype()) || ir::bit_size(x.dtype()) <= 16 || narrow != DType::bf16;
  return rounds_once ? x.convert(DType::f32) : to_f32_before(integer_to_odd_f64(x), narrow);
}

// Of a float that fits. AVX2 converts to 64 bits a lane at a time, so there each half of the integer is found
// as the last bits of a sum.
Value truncated_to(Value x, DType integer) {
  const bool lacks_instruction = x.target().has_avx2 && !x.target().has_avx512 && ir::bit_size(integer) == 64;
  if (!lacks_instruction || x.context().lanes < 4) return x.convert(integer);
  constexpr double kShifter = 0x1.8p52;  // f64 values are 1 apart here
  const Value whole = trunc(x).convert(DType::f64);
  const Value high = whole * 0x1p-32 + kShifter;
  const Value low = (whole - (high - kShifter) * 0x1p32) + kShifter;
  return ((high.bits() << 32) + (low.bits() - whole.like(kShifter).bits())).reinterpret(integer);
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
  return select(overflows, x.splat(highest), truncated_to(select(overflows, 0, in_range_below), integer));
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
  if (x.dtype() == DType::f8e4m3) return cast(from_f8e4m3(x), to);
  if (x.dtype() == DType::f8e5m2) return cast(from_f8e5m2(x), to);
  if (to == DType::boolean) return x != 0;
  if (to == DType::bf16) return to_bf16(to_f32_before(x, to));
  if (ir::is_narrow_float(to)) return to_shorter_exponent(to_f32_before(x, to), to);
  return ir::is_float(x.dtype()) && ir::is_integer(to) ? saturate(x, to) : x.convert(to);
}

}  // namespace plait::codegen::math
