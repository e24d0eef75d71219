#include "ir/literal.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>

namespace plait::ir {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct HalfFormat {
  int fraction_bits;
  int bias;
  uint64_t infinity() const { return static_cast<uint64_t>(2 * bias + 1) << fraction_bits; }
};
constexpr uint64_t kHalfSign = 0x8000;

HalfFormat format_of(DType half) { return half == DType::f16 ? HalfFormat{10, 15} : HalfFormat{7, 127}; }

double decode_half(uint64_t bits, HalfFormat format) {
  const uint64_t magnitude = bits & ~kHalfSign;
  const double sign = (bits & kHalfSign) != 0 ? -1 : 1;
  if (magnitude > format.infinity()) return std::copysign(std::numeric_limits<double>::quiet_NaN(), sign);
  if (magnitude == format.infinity()) return sign * kInfinity;
  const int exponent = std::max(static_cast<int>(magnitude >> format.fraction_bits), 1);
  const uint64_t significand = magnitude - (static_cast<uint64_t>(exponent - 1) << format.fraction_bits);
  return sign * std::ldexp(static_cast<double>(significand), exponent - format.bias - format.fraction_bits);
}

uint64_t encode_half(double value, HalfFormat format) {
  const uint64_t sign = std::signbit(value) ? kHalfSign : 0;
  if (std::isnan(value)) return sign | format.infinity() | (uint64_t{1} << (format.fraction_bits - 1));
  if (std::isinf(value)) return sign | format.infinity();
  if (value == 0) return sign;
  const int exponent = std::max(std::ilogb(value), 1 - format.bias);
  const double significand = std::nearbyint(std::ldexp(std::abs(value), format.fraction_bits - exponent));
  // The leading bit of the significand adds the last 1 to the exponent field, and a carry adds another.
  const uint64_t field = static_cast<uint64_t>(exponent + format.bias - 1) << format.fraction_bits;
  return sign | std::min(field + static_cast<uint64_t>(significand), format.infinity());
}

uint64_t mask_of(DType dtype) { return ~uint64_t{0} >> (64 - bit_size(dtype)); }

int64_t sign_extend(const Literal& literal) {
  const int unused = 64 - bit_size(literal.dtype);
  return static_cast<int64_t>(literal.bits << unused) >> unused;
}

// An integer as a double that rounds to a narrower float as the integer would: dropped bits leave a sticky 1.
double round_to_odd(const Literal& integer) {
  const bool negative = is_signed(integer.dtype) && sign_extend(integer) < 0;
  uint64_t magnitude = negative ? 0 - static_cast<uint64_t>(sign_extend(integer)) : integer.bits;
  constexpr uint64_t kDropped = (uint64_t{1} << 11) - 1;
  if (magnitude >> 53 != 0 && (magnitude & kDropped) != 0)
    magnitude = (magnitude & ~kDropped) | (kDropped + 1);
  return negative ? -static_cast<double>(magnitude) : static_cast<double>(magnitude);
}

uint64_t saturate(double value, DType integer) {
  if (std::isnan(value)) return 0;
  if (value >= Literal::highest(integer).to_double()) return Literal::highest(integer).bits;
  if (value <= Literal::lowest(integer).to_double()) return Literal::lowest(integer).bits;
  if (is_unsigned(integer)) return static_cast<uint64_t>(value);
  return static_cast<uint64_t>(static_cast<int64_t>(value)) & mask_of(integer);
}

template <class Float>
std::string shortest(Float value) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr};
}

}  // namespace

Literal Literal::lowest(DType dtype) {
  if (is_float(dtype)) return from_double(-kInfinity, dtype);
  return {dtype, is_signed(dtype) ? (mask_of(dtype) >> 1) + 1 : 0};
}

Literal Literal::highest(DType dtype) {
  if (is_float(dtype)) return from_double(kInfinity, dtype);
  if (dtype == DType::boolean) return {dtype, 1};
  return {dtype, is_signed(dtype) ? mask_of(dtype) >> 1 : mask_of(dtype)};
}

double Literal::to_double() const {
  if (dtype == DType::f64) return std::bit_cast<double>(bits);
  if (dtype == DType::f32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  if (is_half(dtype)) return decode_half(bits, format_of(dtype));
  if (dtype == DType::boolean) return bits != 0 ? 1 : 0;
  return is_signed(dtype) ? static_cast<double>(sign_extend(*this)) : static_cast<double>(bits);
}

Literal Literal::cast(DType to) const {
  if (to == DType::boolean) return {to, to_double() != 0 ? 1U : 0U};
  if (to == dtype) return *this;
  if (to == DType::f64) return {to, std::bit_cast<uint64_t>(to_double())};
  if (is_float(to)) {
    const double value = is_integer(dtype) ? round_to_odd(*this) : to_double();
    if (is_half(to)) return {to, encode_half(value, format_of(to))};
    return {to, std::bit_cast<uint32_t>(static_cast<float>(value))};
  }
  if (!is_integer(dtype)) return {to, saturate(to_double(), to)};
  return {to, (is_signed(dtype) ? static_cast<uint64_t>(sign_extend(*this)) : bits) & mask_of(to)};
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
  return literal.dtype == DType::f64 ? shortest(value) : shortest(static_cast<float>(value));
}

}  // namespace plait::ir
