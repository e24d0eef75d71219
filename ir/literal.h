// One element of any dtype, and the exactly rounded conversions between dtypes.
#pragma once

#include <bit>
#include <cstdint>
#include <string>

#include "ir/dtype.h"

namespace plait::ir {

// A literal of a complex dtype is a real number: it has the bits of its real part.
struct Literal {
  DType dtype = DType::f32;
  uint64_t bits = 0;  // the element as memory holds it, zero-extended

  // Each converts as Op::cast does, whatever the thread's floating-point modes are.
  static Literal from_double(double value, DType dtype) {
    // The usual number of an op is a normal f32. That needs only a new bias, and 29 bits rounded away.
    const auto wide = std::bit_cast<uint64_t>(value);
    const uint64_t rebiased = (wide << 1 >> 1) - (uint64_t{1023 - 127} << 52);
    if (dtype == DType::f32 && rebiased >> 52 >= 1 && rebiased >> 52 <= 254)
      return {dtype, wide >> 63 << 31 | (rebiased + 0x0fff'ffff + (rebiased >> 29 & 1)) >> 29};
    return Literal{DType::f64, wide}.cast(dtype);
  }
  static Literal from_int(int64_t value, DType dtype) {
    return Literal{DType::i64, static_cast<uint64_t>(value)}.cast(dtype);
  }
  static Literal from_uint(uint64_t value, DType dtype) { return Literal{DType::u64, value}.cast(dtype); }

  // The ends of a dtype's order: the infinities, for floats that have them.
  static Literal lowest(DType dtype);
  static Literal highest(DType dtype);
  // Of a float dtype.
  static Literal largest_finite(DType dtype);
  static Literal smallest_normal(DType dtype);

  Literal cast(DType to) const;
  double to_double() const;
  int64_t to_int() const { return static_cast<int64_t>(cast(DType::i64).bits); }

  bool operator==(const Literal&) const = default;
  template <class Hash>
  friend Hash AbslHashValue(Hash hash, const Literal& literal) {
    return Hash::combine(std::move(hash), literal.dtype, literal.bits);
  }
};

// The shortest text that tells the value from others of its dtype. A NaN shows its bits: nan(0x7fc00000).
std::string to_string(const Literal& literal);

}  // namespace plait::ir
