// The dtype that operands of different dtypes meet in, and the conversion of plain numbers to it.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include <plait/creation.h>
#include <plait/tensor.h>

#include "frontend/errors.h"
#include "ir/literal.h"

namespace plait::detail {

struct OperandAccess {
  // A boolean, an i64, a u64 or an f64. Throws for a named extent or a complex number.
  static ir::Literal number(const Operand& operand) {
    if (operand.number_.dtype == c128) [[unlikely]]
      Call{"operand", operand.caller_}.refuse_complex("a complex one");
    if (operand.number_.kind == Operand::Kind::named) [[unlikely]]
      throw_not_a_number(static_cast<int64_t>(operand.number_.bits), operand.caller_);
    return {to_ir(operand.number_.dtype), operand.number_.bits};
  }
  // Of a complex number.
  static std::array<Operand, 2> parts(const Operand& operand) {
    return {Operand(nullptr, operand.caller_, {operand.number_.bits, f64}),
            Operand(nullptr, operand.caller_, {operand.imaginary_bits_, f64})};
  }
  static std::optional<Extent> named(const Operand& operand) {
    if (operand.number_.kind != Operand::Kind::named) return std::nullopt;
    return ExtentAccess::from_word(static_cast<int64_t>(operand.number_.bits));
  }
  // An integer beyond 64 bits. Its `number` is the nearest f64.
  static bool is_huge(const Operand& operand) { return operand.number_.kind == Operand::Kind::huge_integer; }
  static Operand huge(double nearest, Caller caller) {
    return {nullptr, caller, {std::bit_cast<uint64_t>(nearest), f64, Operand::Kind::huge_integer}};
  }
  static DType number_dtype(const Operand& operand) { return is_huge(operand) ? i64 : operand.number_.dtype; }
};

enum class NumberKind : uint8_t { boolean, integer, floating, complex };

constexpr NumberKind kind_of(DType dtype) {
  if (dtype == boolean) return NumberKind::boolean;
  if (ir::is_complex(to_ir(dtype))) return NumberKind::complex;
  return ir::is_float(to_ir(dtype)) ? NumberKind::floating : NumberKind::integer;
}
inline NumberKind kind_of(const Operand& operand) {
  const Tensor* tensor = operand.tensor();
  return kind_of(tensor != nullptr ? tensor->dtype() : OperandAccess::number_dtype(operand));
}

constexpr bool is_float(DType dtype) { return kind_of(dtype) == NumberKind::floating; }
constexpr bool is_complex(DType dtype) { return ir::is_complex(to_ir(dtype)); }
// Whether it is a float or complex, and so has derivatives.
constexpr bool is_inexact(DType dtype) { return kind_of(dtype) >= NumberKind::floating; }
constexpr DType part_dtype(DType dtype) { return from_ir(ir::part_dtype(to_ir(dtype))); }
constexpr DType complex_dtype(DType dtype) { return from_ir(ir::complex_dtype(to_ir(dtype))); }
constexpr int byte_size(DType dtype) { return ir::byte_size(to_ir(dtype)); }

// For a number with no tensor of its kind to follow.
inline DType default_dtype(NumberKind kind) {
  if (kind == NumberKind::boolean) return boolean;
  if (kind == NumberKind::complex) return complex_dtype(default_float());
  return kind == NumberKind::integer ? i64 : default_float();
}

// The result of math on this dtype, and the dtype that a formula of several steps works in. Both are real,
// so an op that casts to them refuses complex numbers.
inline DType float_dtype(DType dtype) { return is_float(dtype) ? dtype : default_float(); }
inline DType working_dtype(DType dtype) { return float_dtype(dtype) == f64 ? f64 : f32; }
// The working dtype of an op that takes complex numbers too.
inline DType inexact_dtype(DType dtype) { return is_complex(dtype) ? dtype : working_dtype(dtype); }
// Whether it is an integer with more digits than f32 has.
constexpr bool is_wide_integer(DType dtype) { return !is_inexact(dtype) && byte_size(dtype) >= 4; }
// The dtype in which to subtract nearby elements: f32 would round wide integers first.
inline DType dtype_for_differences(DType dtype) {
  return is_wide_integer(dtype) ? f64 : working_dtype(dtype);
}

constexpr DType signed_dtype(int bytes) {
  if (bytes <= 2) return bytes == 1 ? i8 : i16;
  return bytes == 4 ? i32 : i64;
}

DType promote(const Call& call, DType a, DType b);

// Whether the dtype is a half or an 8-bit float, and the operand a number outside its normal range, other
// than a zero or an infinity that it holds. A named extent counts if it could be.
bool exceeds_half(const Operand& operand, DType dtype);

// Whether it is finite, and would be infinite in f32.
inline bool overflows_f32(ir::Literal number) {
  constexpr uint64_t kLeast = std::bit_cast<uint64_t>(0x1.ffffffp127), kInfinity = uint64_t{0x7ff} << 52;
  const uint64_t magnitude = number.bits << 1 >> 1;
  return number.dtype == ir::DType::f64 && magnitude >= kLeast && magnitude < kInfinity;
}
// The operand as a number. Throws if it is an integer beyond 64 bits.
ir::Literal number_of_64_bits(const Call& call, const Operand& operand);
[[noreturn]] void refuse_f32_overflow(const Call& call, ir::Literal number);

// Throws if the number is an integer outside the dtype's range. A float converts as astype does.
ir::Literal convert_number(const Call& call, ir::Literal number, DType dtype);
// The same check of an extent, which may be named.
void require_fit(const Call& call, Extent number, DType dtype);

}  // namespace plait::detail
