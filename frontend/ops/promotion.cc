#include "frontend/ops/promotion.h"

#include <algorithm>
#include <atomic>
#include <cmath>

#include <plait/binding.h>
#include <plait/elementwise.h>

namespace plait::detail {
namespace {

constinit std::atomic<DType> chosen_default_float = f32;

DType promote_across_signs(const Call& call, DType with_sign, DType without_sign) {
  if (without_sign == u64) {
    call.fail<DTypeError>("no dtype holds both u64 and ", describe(with_sign), ": convert one with astype");
  }
  return signed_dtype(std::max(byte_size(with_sign), 2 * byte_size(without_sign)));
}

bool fits(ir::Literal integer, ir::Literal converted) {
  if (is_inexact(from_ir(converted.dtype))) return std::isfinite(converted.to_double());
  // At 64 bits, a conversion that changes the sign still converts back.
  return converted.cast(integer.dtype) == integer && (converted.to_double() < 0) == (integer.to_double() < 0);
}

// For a float, the largest that does not overflow as it rounds.
int64_t largest_fitting_integer(DType dtype) {
  if (dtype == f16) return 65519;
  if (dtype == f8e4m3) return 464;
  if (dtype == f8e5m2) return 61439;
  return ir::Literal::highest(to_ir(dtype)).to_int();
}

}  // namespace

DType promote(const Call& call, DType a, DType b) {
  if (a == b) return a;
  if (is_complex(a) || is_complex(b)) return std::max(complex_dtype(a), complex_dtype(b));
  if (kind_of(a) != kind_of(b)) return kind_of(a) > kind_of(b) ? a : b;
  const bool a_is_signed = ir::is_signed(to_ir(a));
  if (a_is_signed != ir::is_signed(to_ir(b))) {
    return a_is_signed ? promote_across_signs(call, a, b) : promote_across_signs(call, b, a);
  }
  if (byte_size(a) == byte_size(b)) return f32;  // f16 with bf16, or the two 8-bit floats
  return byte_size(a) > byte_size(b) ? a : b;
}

bool exceeds_half(const Operand& operand, DType dtype) {
  if (!ir::is_narrow_float(to_ir(dtype)) || operand.tensor() != nullptr) return false;
  if (OperandAccess::named(operand)) return dtype != bf16;
  const double magnitude = std::abs(OperandAccess::number(operand).to_double());
  if (magnitude == 0 || magnitude == ir::Literal::highest(to_ir(dtype)).to_double()) return false;
  return magnitude < ir::Literal::smallest_normal(to_ir(dtype)).to_double() ||
         magnitude > ir::Literal::largest_finite(to_ir(dtype)).to_double();
}

Operand huge_integer(double nearest, Caller caller) { return OperandAccess::huge(nearest, caller); }

ir::Literal number_of_64_bits(const Call& call, const Operand& operand) {
  const ir::Literal number = OperandAccess::number(operand);
  if (OperandAccess::is_huge(operand))
    call.fail<DTypeError>("the integer ", ir::to_string(number),
                          " does not fit in 64 bits: write it as a float");
  return number;
}

void refuse_f32_overflow(const Call& call, ir::Literal number) {
  call.fail<DTypeError>("the number ", ir::to_string(number), " would be infinite in f32: work in f64");
}

ir::Literal convert_number(const Call& call, ir::Literal number, DType dtype) {
  if (number.dtype == ir::DType::f64)
    return ir::Literal::from_double(std::bit_cast<double>(number.bits), to_ir(dtype));
  const ir::Literal converted = number.cast(to_ir(dtype));
  if (dtype != f32 && !fits(number, converted)) {
    call.fail<DTypeError>("the number ", ir::to_string(number), " does not fit in ", describe(dtype));
  }
  return converted;
}

void require_fit(const Call& call, Extent number, DType given) {
  const DType dtype = part_dtype(given);
  if (number.is_number()) {
    convert_number(call, ir::Literal::from_int(number.value(), ir::DType::i64), dtype);
    return;
  }
  const auto complaint = [&] {
    return absl::StrCat("the number ", describe(number), " does not fit in ", describe(dtype));
  };
  // What is left out cannot happen, as a call's sizes are bounded.
  const int64_t highest = largest_fitting_integer(dtype);
  const int64_t lowest = is_float(dtype) ? -highest : ir::Literal::lowest(to_ir(dtype)).to_int();
  const bool is_wide = dtype == bf16 || dtype == f32 || byte_size(dtype) == 8;
  call.require<DTypeError>(is_wide && dtype != u64 ? max(number, 0) : number - lowest, complaint);
  if (!is_wide) call.require<DTypeError>(highest - number, complaint);
}

}  // namespace plait::detail

void plait::set_default_float(DType dtype, Caller caller) {
  const detail::Call call{"set_default_float", caller};
  call.check_dtype(dtype);
  if (dtype != f32 && dtype != f64)
    call.fail<DTypeError>("it takes f32 or f64, not ", detail::describe(dtype));
  detail::chosen_default_float.store(dtype, std::memory_order_relaxed);
}

plait::DType plait::default_float() { return detail::chosen_default_float.load(std::memory_order_relaxed); }

plait::DType plait::promote_types(DType a, DType b, Caller caller) {
  const detail::Call call{"promote_types", caller};
  call.check_dtype(a);
  call.check_dtype(b);
  return promote(call, a, b);
}
