#include "ir/literal.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "ir/float_format.h"

namespace plait::ir {
namespace {

// The value of a literal of any dtype. Its magnitude is significand * 2^exponent. Conversions use integer
// arithmetic alone, so no thread's floating-point modes can change them.
struct Number {
  static constexpr int kInfiniteExponent = 1 << 16;  // past the range of every dtype

  bool is_negative = false;
  bool is_nan = false;  // then the significand has the payload, from its top bit down
  uint64_t significand = 0;
  int exponent = 0;

  int width() const { return 64 - std::countl_zero(significand); }
};

uint64_t mask_of(DType dtype) { return ~uint64_t{0} >> (64 - bit_size(dtype)); }

int64_t sign_extend(const Literal& literal) {
  const int unused = 64 - bit_size(literal.dtype);
  return static_cast<int64_t>(literal.bits << unused) >> unused;
}

Number decode(const Literal& literal) {
  if (literal.dtype == DType::boolean) return {.significand = literal.bits != 0 ? 1U : 0U};
  if (is_signed(literal.dtype) && sign_extend(literal) < 0)
    return {.is_negative = true, .significand = 0 - static_cast<uint64_t>(sign_extend(literal))};
  if (!is_float(literal.dtype)) return {.significand = literal.bits};

  const FloatFormat format = format_of(literal.dtype);
  const bool is_negative = (literal.bits & format.sign()) != 0;
  const uint64_t magnitude = literal.bits & (format.sign() - 1);
  if (magnitude > format.overflow() || (magnitude == format.overflow() && !format.has_infinity))
    return {is_negative, true, is_narrow_float(literal.dtype) ? 0 : magnitude << (64 - format.fraction_bits)};
  if (magnitude == format.overflow()) return {is_negative, false, 1, Number::kInfiniteExponent};
  const int field = std::max(static_cast<int>(magnitude >> format.fraction_bits), 1);
  return {is_negative, false, magnitude - (field - 1) * format.leading_bit(),
          field - format.bias - format.fraction_bits};
}

// value / 2^count, to the nearest integer, with ties to even. The count is positive.
uint64_t shift_right_rounding(uint64_t value, int count) {
  if (count > 64) return 0;
  const uint64_t half = uint64_t{1} << (count - 1);
  const uint64_t kept = value >> (count - 1) >> 1;
  const uint64_t dropped = value & (2 * half - 1);
  return kept + (dropped > half || (dropped == half && kept % 2 == 1) ? 1 : 0);
}

// A NaN becomes quiet. It keeps its payload between f32 and f64, as it does in hardware.
uint64_t encode_float(const Number& number, DType dtype) {
  const FloatFormat format = format_of(dtype);
  const uint64_t sign = number.is_negative ? format.sign() : 0;
  if (number.is_nan) {
    const uint64_t payload = is_narrow_float(dtype) ? 0 : number.significand >> (64 - format.fraction_bits);
    return sign | format.quiet_nan() | payload;
  }
  if (number.significand == 0) return sign;
  const int exponent = std::max(number.exponent + number.width() - 1, 1 - format.bias);
  if (exponent > format.bias + 1) return sign | format.overflow();
  const int excess = exponent - format.fraction_bits - number.exponent;
  const uint64_t significand =
      excess > 0 ? shift_right_rounding(number.significand, excess) : number.significand << -excess;
  // The leading bit of the significand adds the last 1 to the exponent field, and a carry adds another.
  return sign |
         std::min((exponent + format.bias - 1) * format.leading_bit() + significand, format.overflow());
}

uint64_t saturate(const Number& number, DType integer) {
  if (number.is_nan || number.exponent <= -64 || (number.is_negative && is_unsigned(integer))) return 0;
  // The bits of the lowest value of a signed dtype are also its magnitude.
  uint64_t magnitude = (number.is_negative ? Literal::lowest(integer) : Literal::highest(integer)).bits;
  if (number.exponent + number.width() <= 64) {
    magnitude = std::min(magnitude, number.exponent < 0 ? number.significand >> -number.exponent
                                                        : number.significand << number.exponent);
  }
  return (number.is_negative ? 0 - magnitude : magnitude) & mask_of(integer);
}

template <class Float>
std::string shortest(Float value) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr};
}

}  // namespace

Literal Literal::lowest(DType dtype) {
  if (is_float(part_dtype(dtype))) return {dtype, format_of(part_dtype(dtype)).sign() | highest(dtype).bits};
  return {dtype, is_signed(dtype) ? (mask_of(dtype) >> 1) + 1 : 0};
}

Literal Literal::highest(DType dtype) {
  if (is_float(part_dtype(dtype))) {
    const FloatFormat format = format_of(part_dtype(dtype));
    return {dtype, format.overflow() - (format.has_infinity ? 0 : 1)};
  }
  if (dtype == DType::boolean) return {dtype, 1};
  return {dtype, is_signed(dtype) ? mask_of(dtype) >> 1 : mask_of(dtype)};
}

Literal Literal::largest_finite(DType dtype) { return {dtype, format_of(dtype).overflow() - 1}; }
Literal Literal::smallest_normal(DType dtype) { return {dtype, format_of(dtype).leading_bit()}; }

double Literal::to_double() const {
  // Widening a normal number is exact in any mode, and the interpreter does it for most elements.
  const uint64_t field = bits & format_of(DType::f32).overflow();
  if (dtype == DType::f32 && field != 0 && field != format_of(DType::f32).overflow())
    return std::bit_cast<float>(static_cast<uint32_t>(bits));
  return std::bit_cast<double>(cast(DType::f64).bits);
}

Literal Literal::cast(DType to) const {
  if (to == dtype && to != DType::boolean) return *this;
  if (is_complex(dtype) || is_complex(to))
    return {to, Literal{part_dtype(dtype), bits}.cast(part_dtype(to)).bits};
  if (is_integer(dtype) && is_integer(to))
    return {to, (is_signed(dtype) ? static_cast<uint64_t>(sign_extend(*this)) : bits) & mask_of(to)};
  const Number number = decode(*this);
  if (to == DType::boolean) return {to, number.is_nan || number.significand != 0 ? 1U : 0U};
  return {to, is_float(to) ? encode_float(number, to) : saturate(number, to)};
}

std::string to_string(const Literal& literal) {
  if (literal.dtype == DType::boolean) return literal.bits != 0 ? "true" : "false";
  if (is_signed(literal.dtype)) return std::to_string(sign_extend(literal));
  if (is_unsigned(literal.dtype)) return std::to_string(literal.bits);
  const double value = literal.to_double();
  if (std::isnan(value)) {
    std::array<char, 16> hex{};
    char* end = std::to_chars(hex.data(), hex.data() + hex.size(), literal.bits, 16).ptr;
    return "nan(0x" + std::string(hex.data(), end) + ")";
  }
  return part_dtype(literal.dtype) == DType::f64 ? shortest(value) : shortest(static_cast<float>(value));
}

}  // namespace plait::ir
