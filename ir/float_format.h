// How each float dtype lays out its bits: a sign, a biased exponent, and a fraction.
#pragma once

#include <cstdint>

#include "ir/dtype.h"

namespace plait::ir {

struct FloatFormat {
  int fraction_bits;
  int bias;
  // Without infinities, the top exponent holds numbers too, and the only NaN has every bit of the magnitude
  // set.
  bool has_infinity = true;

  constexpr uint64_t sign() const { return static_cast<uint64_t>(2 * bias + 2) << fraction_bits; }
  constexpr uint64_t leading_bit() const { return uint64_t{1} << fraction_bits; }
  // The magnitude just above the largest finite one: infinity, or else NaN.
  constexpr uint64_t overflow() const { return sign() - (has_infinity ? leading_bit() : 1); }
  constexpr uint64_t quiet_nan() const { return overflow() | leading_bit() / 2; }
};

// The dtype is a float.
constexpr FloatFormat format_of(DType dtype) {
  switch (dtype) {
    case DType::f8e4m3:
      return {3, 7, false};
    case DType::f8e5m2:
      return {2, 15};
    case DType::f16:
      return {10, 15};
    case DType::bf16:
      return {7, 127};
    case DType::f32:
      return {23, 127};
    default:
      return {52, 1023};
  }
}

}  // namespace plait::ir
