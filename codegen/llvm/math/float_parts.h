// Taking f32 and f64 values apart and putting them together, with the target's own instructions, if any.
#pragma once

#include <limits>
#include <span>

#include "codegen/llvm/math/value.h"

namespace plait::codegen::math {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

inline bool is_f32(const Value& x) { return x.dtype() == DType::f32; }
inline int fraction_bits(const Value& x) { return is_f32(x) ? 23 : 52; }
inline int exponent_bias(const Value& x) { return is_f32(x) ? 127 : 1023; }
// Past this, 2^x is infinite and 2^-x rounds to zero.
inline double exp2_limit(const Value& x) { return exponent_bias(x) + fraction_bits(x) + 2; }

// A small whole number, both as a float and as an integer.
struct Whole {
  Value value;
  Value biased;  // its low bits hold the number plus the exponent bias
};

// The whole number nearest to x * factor, which is below 2^(fraction_bits - 2) in magnitude.
Whole nearest_whole(Value x, double factor);

// 2^n, which is a normal number.
Value power_of_two(const Whole& n);

// x * 2^n, rounded once, for x near 1 and n within twice the range of normal exponents.
Value scale(Value x, const Whole& n);

// x = significand * 2^exponent. For zero, infinity, a negative number and NaN, the sum of the exponent and
// any polynomial in the significand is the logarithm's value there.
struct Decomposed {
  Value significand;  // in [0.75, 1.5)
  Value exponent;
};
Decomposed decompose(Value x);

// 1 / sqrt(x) to 14 bits, and exactly at zero and infinity. It needs Target::has_avx512.
Value rsqrt_estimate(Value x);

// An f32 from a table, chosen by the low bits of a 32-bit integer. The table has 16 entries given
// Target::has_avx512, or 4 given Target::has_avx2.
Value look_up(std::span<const double> table, Value index);

}  // namespace plait::codegen::math
