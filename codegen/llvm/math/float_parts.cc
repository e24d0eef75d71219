#include "codegen/llvm/math/float_parts.h"

#include <cmath>
#include <string>

namespace plait::codegen::math {
namespace {

// Parameters of the AVX-512 intrinsics.
constexpr int kAllLanes = -1;
constexpr int kDefaultRounding = 4;
constexpr int kAroundOneAndNaNIfNegative = 0b1111;

// Always at the full width, which serves narrower values too and gives them the same bits.
Value avx512(const std::string& name, Value like, std::initializer_list<IntrinsicArgument> arguments) {
  const std::string intrinsic = "llvm.x86.avx512." + name + (is_f32(like) ? ".ps.512" : ".pd.512");
  return call_intrinsic(like.context(), intrinsic, like.dtype(), arguments);
}

Value from_exponent_field(Value field, DType dtype) {
  return (field << fraction_bits(field.reinterpret(dtype))).reinterpret(dtype);
}

Decomposed decompose_with_avx512(Value x) {
  const auto exponent_of = [](Value y) {
    return avx512("mask.getexp", y, {y, y, kAllLanes, kDefaultRounding});
  };
  const Value significand =
      avx512("mask.getmant", x, {x, kAroundOneAndNaNIfNegative, x, kAllLanes, kDefaultRounding});
  return {significand, exponent_of(x) - exponent_of(significand)};
}

Decomposed decompose_with_integers(Value x) {
  const int shift = fraction_bits(x);
  const Value is_subnormal = x < std::ldexp(1.0, 1 - exponent_bias(x));
  const Value bits = select(is_subnormal, x * std::ldexp(1.0, shift), x).bits();
  const Value offset = bits - x.like(0.75).bits();
  const Value significand = bits - ((offset >> shift) << shift);
  // The exponent comes from the top 32 bits, as few targets convert 64-bit lanes.
  const int below = ir::bit_size(x.dtype()) - 32;
  const Value stored = ((offset >> below).convert(DType::i32) >> (shift - below)).convert(x.dtype());
  const Value exponent = stored - select(is_subnormal, x.like(shift), 0);
  const Value if_positive = select(x == kInfinity, x, exponent);
  return {significand.reinterpret(x.dtype()),
          select(x > 0, if_positive, select(x == 0, x.like(-kInfinity), kNaN))};
}

}  // namespace

Whole nearest_whole(Value x, double factor) {
  // Floats of this size are 1 apart, so the sum is rounded to a whole number and ends in its bits.
  const double shifter = std::ldexp(1.5, fraction_bits(x)) + exponent_bias(x);
  const Value shifted = fma(x, factor, shifter);
  return {shifted - shifter, shifted.bits()};
}

Value power_of_two(const Whole& n) { return from_exponent_field(n.biased, n.value.dtype()); }

Value scale(Value x, const Whole& n) {
  if (x.target().has_avx512) return avx512("mask.scalef", x, {x, n.value, x, kAllLanes, kDefaultRounding});
  // In two steps, as 2^n itself may be out of range. The first is exact.
  const Value fields = n.biased + exponent_bias(x);
  const Value first = fields >> 1;
  return x * from_exponent_field(first, x.dtype()) * from_exponent_field(fields - first, x.dtype());
}

Decomposed decompose(Value x) {
  return x.target().has_avx512 ? decompose_with_avx512(x) : decompose_with_integers(x);
}

Value rsqrt_estimate(Value x) { return avx512("rsqrt14", x, {x, x, kAllLanes}); }

Value look_up(std::span<const double> table, Value index) {
  const char* name = table.size() == 16 ? "llvm.x86.avx512.permvar.sf.512" : "llvm.x86.avx.vpermilvar.ps.256";
  return call_intrinsic(index.context(), name, DType::f32, {table, index});
}

}  // namespace plait::codegen::math
