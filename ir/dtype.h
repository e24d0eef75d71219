// Element types. The order is that of the public plait::DType.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace plait::ir {

// A boolean is one byte in memory. Kernels write 0 or 1, and read any other byte as true.
// A complex number is its real part and then its imaginary part. Only a Graph has those: see split_complex.h.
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

enum class Category : uint8_t { boolean, unsigned_integer, signed_integer, floating, complex };

struct DTypeInfo {
  std::string_view name;
  int bytes;
  Category category;
};

inline constexpr std::array<DTypeInfo, 17> kDTypes = {{
    {"bool", 1, Category::boolean},
    {"u8", 1, Category::unsigned_integer},
    {"i8", 1, Category::signed_integer},
    {"u16", 2, Category::unsigned_integer},
    {"i16", 2, Category::signed_integer},
    {"u32", 4, Category::unsigned_integer},
    {"i32", 4, Category::signed_integer},
    {"u64", 8, Category::unsigned_integer},
    {"i64", 8, Category::signed_integer},
    {"f16", 2, Category::floating},
    {"bf16", 2, Category::floating},
    {"f32", 4, Category::floating},
    {"f64", 8, Category::floating},
    {"c64", 8, Category::complex},
    {"c128", 16, Category::complex},
    {"f8e4m3", 1, Category::floating},
    {"f8e5m2", 1, Category::floating},
}};
// The dtypes that kernels know.
inline constexpr std::array kRealDTypes = {
    DType::boolean, DType::u8,  DType::i8,   DType::u16, DType::i16, DType::u32,    DType::i32,   DType::u64,
    DType::i64,     DType::f16, DType::bf16, DType::f32, DType::f64, DType::f8e4m3, DType::f8e5m2};

constexpr const DTypeInfo& info(DType dtype) { return kDTypes[static_cast<size_t>(dtype)]; }
constexpr std::string_view name(DType dtype) { return info(dtype).name; }
constexpr int byte_size(DType dtype) { return info(dtype).bytes; }
constexpr int bit_size(DType dtype) { return 8 * byte_size(dtype); }
constexpr bool is_float(DType dtype) { return info(dtype).category == Category::floating; }
constexpr bool is_half(DType dtype) { return dtype == DType::f16 || dtype == DType::bf16; }
constexpr bool is_float8(DType dtype) { return dtype == DType::f8e4m3 || dtype == DType::f8e5m2; }
// These are only stored and converted. Arithmetic on them is done in f32.
constexpr bool is_narrow_float(DType dtype) { return is_half(dtype) || is_float8(dtype); }
constexpr bool is_signed(DType dtype) { return info(dtype).category == Category::signed_integer; }
constexpr bool is_unsigned(DType dtype) { return info(dtype).category == Category::unsigned_integer; }
constexpr bool is_integer(DType dtype) { return is_signed(dtype) || is_unsigned(dtype); }
constexpr bool is_complex(DType dtype) { return dtype == DType::c64 || dtype == DType::c128; }

// The dtype of a complex number's parts. A real dtype is its own.
constexpr DType part_dtype(DType dtype) {
  if (!is_complex(dtype)) return dtype;
  return dtype == DType::c64 ? DType::f32 : DType::f64;
}
// The narrowest complex dtype that holds a float or a complex number of this one.
constexpr DType complex_dtype(DType dtype) {
  return part_dtype(dtype) == DType::f64 ? DType::c128 : DType::c64;
}

}  // namespace plait::ir
