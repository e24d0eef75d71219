// The dtype that operands of different dtypes meet in, and the conversion of plain numbers to it.
#pragma once

#include <cstdint>

#include <plait/tensor.h>

#include "frontend/errors.h"
#include "ir/literal.h"

namespace plait::detail {

struct OperandAccess {
  // A boolean, an i64, a u64 or an f64. Throws for a named extent.
  static ir::Literal number(const Operand& operand) {
    if (operand.is_named_) [[unlikely]]
      throw_not_a_number(static_cast<int64_t>(operand.bits_), operand.caller_);
    return {to_ir(operand.dtype_), operand.bits_};
  }
  static std::optional<Extent> named(const Operand& operand) {
    if (!operand.is_named_) return std::nullopt;
    return ExtentAccess::from_word(static_cast<int64_t>(operand.bits_));
  }
  static DType number_dtype(const Operand& operand) { return operand.dtype_; }
};

enum class NumberKind : uint8_t { boolean, integer, floating };

constexpr NumberKind kind_of(DType dtype) {
  if (dtype == boolean) return NumberKind::boolean;
  return ir::is_float(to_ir(dtype)) ? NumberKind::floating : NumberKind::integer;
}
inline NumberKind kind_of(const Operand& operand) {
  const Tensor* tensor = operand.tensor();
  return kind_of(tensor != nullptr ? tensor->dtype() : OperandAccess::number_dtype(operand));
}

inline constexpr int64_t kLargestF16 = 65504;

constexpr bool is_float(DType dtype) { return kind_of(dtype) == NumberKind::floating; }
constexpr int byte_size(DType dtype) { return ir::byte_size(to_ir(dtype)); }

// For a number with no tensor of its kind to follow.
constexpr DType default_dtype(NumberKind kind) {
  if (kind == NumberKind::boolean) return boolean;
  return kind == NumberKind::integer ? i64 : f32;
}

// The result of math on this dtype, and the dtype that a formula of several steps works in.
constexpr DType float_dtype(DType dtype) { return is_float(dtype) ? dtype : f32; }
constexpr DType working_dtype(DType dtype) { return dtype == f64 ? f64 : f32; }
// The dtype in which to subtract nearby elements: f32 would round wide integers first.
constexpr DType dtype_for_differences(DType dtype) {
  return !is_float(dtype) && byte_size(dtype) >= 4 ? f64 : working_dtype(dtype);
}

constexpr DType signed_dtype(int bytes) {
  if (bytes <= 2) return bytes == 1 ? i8 : i16;
  return bytes == 4 ? i32 : i64;
}

DType promote(const Call& call, DType a, DType b);

// Whether the dtype is a half type, and the operand a number that is finite and not zero, but outside that
// type's normal range. A named extent counts if it could be.
bool exceeds_half(const Operand& operand, DType dtype);

// Throws if the number is an integer outside the dtype's range. A float converts as astype does.
ir::Literal convert_number(const Call& call, ir::Literal number, DType dtype);
// The same check of an extent, which may be named.
void require_fit(const Call& call, Extent number, DType dtype);

}  // namespace plait::detail
