// Elementwise comparisons. Promotion would round an integer to the float that it is compared with, so those
// take other ways.
#include "frontend/ops/comparisons.h"

#include <cmath>

#include <plait/elementwise.h>

#include "frontend/ops/promotion.h"
#include "frontend/record.h"
#include "ir/float_environment.h"

namespace plait {
namespace {

using detail::Call, detail::Common, detail::is_float, detail::NumberKind, detail::OperandAccess, detail::Term,
    detail::to_ir;
using ir::Literal, ir::Op;

// The power of two above the dtype's highest value.
double end_of(DType integer) {
  if (integer == boolean) return 2;
  return std::ldexp(1.0, 8 * detail::byte_size(integer) - (ir::is_signed(to_ir(integer)) ? 1 : 0));
}

// With a float number, as a comparison with an integer of the same dtype.
Term against_number(Op op, const Term& integers, double number, bool is_first) {
  const ir::DefaultFloatEnvironment environment;
  const Term x = integers.dtype() == boolean ? integers.cast(u8) : integers;
  const ir::DType dtype = to_ir(x.dtype());
  const auto everywhere = [&](bool answer) {
    return answer ? x <= x.scalar(Literal::highest(dtype)) : x < x.scalar(Literal::lowest(dtype));
  };
  if (std::isnan(number)) return everywhere(op == Op::not_equal);
  // x < 2.5 is x < 3, and x <= 2.5 is x <= 2.
  const double bound = (op == Op::less) == is_first ? std::floor(number) : std::ceil(number);
  const bool is_above = bound >= end_of(x.dtype()), is_below = bound < Literal::lowest(dtype).to_double();
  if (op == Op::equal || op == Op::not_equal) {
    if (is_above || is_below || bound != number) return everywhere(op == Op::not_equal);
  } else if (is_above || is_below) {
    return everywhere(is_above != is_first);
  }
  const Term limit = x.scalar(Literal::from_double(bound, dtype));
  return is_first ? limit.apply(op, x) : x.apply(op, limit);
}

// Whether a number beside floats of the dtype would be another number there. A float may round, as in any op.
bool would_change(const Operand& operand, const Common& common) {
  if (operand.tensor() != nullptr) return false;
  if (OperandAccess::named(operand)) return true;
  const Literal number = OperandAccess::number(operand);
  if (number.dtype == ir::DType::f64) return common.dtype != f64 && detail::overflows_f32(number);
  // The usual case is a small integer, which the float holds.
  if (number.bits <= (ir::is_float8(to_ir(common.promoted())) ? 8 : 256)) return false;
  const DType dtype = detail::exceeds_half(operand, common.promoted()) ? f32 : common.promoted();
  const Literal rounded = number.cast(to_ir(dtype));
  return rounded.cast(number.dtype) != number || rounded.to_double() >= end_of(detail::from_ir(number.dtype));
}

// In the dtype that it has by itself.
Term as_it_is(const Call& call, const Operand& operand, Device device) {
  if (const Tensor* x = operand.tensor()) return {call, *x};
  const DType dtype = OperandAccess::is_huge(operand) ? f64 : OperandAccess::number_dtype(operand);
  return {call, filled_with(call, operand, dtype, {}, device)};
}

// For operands that promote to a float. It returns nothing where that changes neither of them.
std::optional<Term> without_promotion(const Call& call, Op op, const Operand& a, const Operand& b,
                                      const Common& common) {
  const auto is_integers = [](const Operand& x) {
    return x.tensor() != nullptr && !is_float(x.tensor()->dtype());
  };
  const auto is_float_number = [](const Operand& x) {
    return x.tensor() == nullptr && detail::kind_of(x) == NumberKind::floating;
  };
  if (is_integers(a) && is_float_number(b))
    return against_number(op, {call, *a.tensor()}, OperandAccess::number(b).to_double(), false);
  if (is_integers(b) && is_float_number(a))
    return against_number(op, {call, *b.tensor()}, OperandAccess::number(a).to_double(), true);
  const bool are_numbers = a.tensor() == nullptr && b.tensor() == nullptr;
  if (!are_numbers && !is_integers(a) && !is_integers(b) && !would_change(a, common) &&
      !would_change(b, common))
    return std::nullopt;
  const Term first = as_it_is(call, a, common.device), second = as_it_is(call, b, common.device);
  if (is_float(first.dtype()) && is_float(second.dtype())) return first.cast(f64).apply(op, second.cast(f64));
  return compare_across_kinds(op, first, second);
}

Tensor compare(const Call& call, Op op, const Operand& a, const Operand& b, const Common& common) {
  call.check_shape(common.shape, common.dtype);
  if (!accepts(op, to_ir(common.dtype))) call.refuse_complex(detail::describe(common.dtype));
  if (is_float(common.dtype)) {
    if (const std::optional<Term> exact = without_promotion(call, op, a, b, common)) return exact->tensor();
  }
  const detail::Converted first(call, a, common);
  const detail::Converted second(call, b, common);
  return detail::record_elementwise(op, boolean, common.shape, {first.get(), second.get()}, call.caller);
}

Tensor compare(std::string_view name, Op op, const Operand& a, const Operand& b) {
  const Call call{name, a.caller()};
  return compare(call, op, a, b, unify(call, {&a, &b}));
}

// a > b is b < a.
Tensor compare_mirrored(std::string_view name, Op op, const Operand& a, const Operand& b) {
  const Call call{name, a.caller()};
  return compare(call, op, b, a, unify(call, {&a, &b}));
}

}  // namespace

std::optional<DType> detail::dtype_that_holds(DType integer, DType floating) {
  if (byte_size(integer) == 8) return std::nullopt;
  if (byte_size(integer) == 1 && byte_size(floating) > 1) return floating;
  return floating == f64 || is_wide_integer(integer) ? f64 : f32;
}

// Rounding keeps the order, so it decides wherever it leaves a difference. Where it leaves none the float is
// a whole number, and the integers decide, unless it is the one past their range.
Term detail::compare_across_kinds(Op op, const Term& a, const Term& b) {
  const bool is_float_first = is_float(a.dtype());
  const DType integer = (is_float_first ? b : a).dtype();
  if (const std::optional<DType> both = dtype_that_holds(integer, (is_float_first ? a : b).dtype()))
    return a.cast(*both).apply(op, b.cast(*both));
  const Term x = a.cast(f64), y = b.cast(f64);
  const Term is_tie = (x == y) & (x < end_of(integer));
  const Term by_integers = a.cast(integer).apply(op, b.cast(integer));
  const bool is_equality = op == Op::equal || op == Op::not_equal;
  // Of a tie at the end of the range, the integer is the smaller.
  const Term otherwise = is_equality      ? is_tie.constant(op == Op::not_equal ? 1 : 0)
                         : is_float_first ? x < y
                                          : x <= y;
  return where(is_tie, by_integers, otherwise);
}

Tensor detail::equal_elements(Operand a, Operand b) { return compare("operator==", Op::equal, a, b); }
Tensor not_equal(Operand a, Operand b) { return compare("not_equal", Op::not_equal, a, b); }
Tensor less(Operand a, Operand b) { return compare("less", Op::less, a, b); }
Tensor less_equal(Operand a, Operand b) { return compare("less_equal", Op::less_equal, a, b); }
Tensor greater(Operand a, Operand b) { return compare_mirrored("greater", Op::less, a, b); }
Tensor greater_equal(Operand a, Operand b) { return compare_mirrored("greater_equal", Op::less_equal, a, b); }

}  // namespace plait
