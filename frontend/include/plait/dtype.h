// Element types, and the devices that hold elements.
#pragma once

#include <complex>
#include <cstdint>
#include <iosfwd>
#include <type_traits>

#pragma GCC visibility push(default)
namespace plait {

// c64 and c128 are complex numbers whose parts are f32 and f64. f8e4m3 and f8e5m2 are 8-bit floats, named for
// the bits of their exponent and their fraction. f8e4m3 has no infinity: what overflows it becomes NaN.
// A pickled dtype may hold its number, so new ones go at the end.
enum class DType : uint8_t {
  boolean,
  u8,
  i8,
  u16,
  i16,
  u32,
  i32,
  u64,
  i64,
  f16,
  bf16,
  f32,
  f64,
  c64,
  c128,
  f8e4m3,
  f8e5m2
};
using enum DType;

namespace detail {
template <class T>
concept ComplexNumber = std::is_same_v<std::remove_cv_t<T>, std::complex<float>> ||
                        std::is_same_v<std::remove_cv_t<T>, std::complex<double>>;
}  // namespace detail

template <class T>
concept Number = std::is_arithmetic_v<T> || detail::ComplexNumber<T>;

struct Device {
  enum class Kind : uint8_t { cpu, cuda };
  Kind kind = Kind::cpu;
  int index = 0;
  bool operator==(const Device&) const = default;
};
inline constexpr Device cpu{};

std::ostream& operator<<(std::ostream& stream, DType dtype);
std::ostream& operator<<(std::ostream& stream, Device device);

namespace detail {

// Integers go by size and sign, so long and long long agree. long double is kept as a double.
template <Number T>
constexpr DType dtype_of() {
  static_assert(!std::is_integral_v<T> || sizeof(T) <= 8, "no integer dtype is wider than 64 bits");
  constexpr bool kSigned = std::is_signed_v<T>;
  if (std::is_same_v<std::remove_cv_t<T>, bool>) return boolean;
  if (ComplexNumber<T>) return sizeof(T) == 8 ? c64 : c128;
  if (std::is_floating_point_v<T>) return sizeof(T) <= 4 ? f32 : f64;
  if (sizeof(T) == 1) return kSigned ? i8 : u8;
  if (sizeof(T) == 2) return kSigned ? i16 : u16;
  if (sizeof(T) == 4) return kSigned ? i32 : u32;
  return kSigned ? i64 : u64;
}

// Whether T has the bytes of its dtype.
template <class T>
concept Element = Number<T> && (!std::is_floating_point_v<T> || sizeof(T) == 4 || sizeof(T) == 8);

// An element type whose vector is a plain array, and which holds the values of T's dtype.
template <Number T>
using Stored =
    std::conditional_t<dtype_of<T>() == boolean, uint8_t, std::conditional_t<Element<T>, T, double>>;

}  // namespace detail

}  // namespace plait
#pragma GCC visibility pop
