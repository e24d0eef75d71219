// The elementwise ops that are one primitive, or little more.
#include <utility>

#include <plait/elementwise.h>
#include <plait/views.h>

#include "frontend/errors.h"
#include "frontend/gradients/backward.h"
#include "frontend/gradients/named_rule.h"
#include "frontend/ops/operands.h"
#include "frontend/ops/promotion.h"
#include "frontend/ops/small_powers.h"
#include "frontend/ops/term.h"
#include "frontend/record.h"

namespace plait {
namespace {

using detail::Call, detail::Common, detail::Converted, detail::Term, detail::describe, detail::to_ir;
using ir::Op;

// Integers and booleans become the default float for an op that takes only floats.
DType operand_dtype(const Call& call, Op op, DType dtype) {
  if (ir::accepts(op, to_ir(dtype))) return dtype;
  if (detail::is_complex(dtype)) call.refuse_complex(describe(dtype));
  if ((ir::info(op).domain & ir::kIntegers) == 0) return default_float();
  call.fail<DTypeError>("does not take ", describe(dtype), ": convert with astype");
}

Tensor unary(std::string_view name, Op op, Arg arg) {
  const Call call{name, arg.caller()};
  const Tensor& x = call.defined(arg.tensor());
  const DType given = x.dtype();
  const DType dtype = operand_dtype(call, op, given);
  if (dtype != given) return Term(call, x).cast(dtype).apply(op).tensor();
  return detail::record_elementwise(op, dtype, detail::shape_of(x), {&x}, call.caller);
}

Tensor math(Op op, Arg x) { return unary(ir::name(op), op, x); }

Tensor unless_real(Op op, Arg z) {
  const Term value(ir::name(op), z);
  return (detail::is_complex(value.dtype()) ? value.apply(op) : value.copy()).tensor();
}

Tensor rounding(Op op, Arg arg) {
  const Tensor& x = Call{ir::name(op), arg.caller()}.defined(arg.tensor());
  if (op == Op::round && detail::is_complex(x.dtype())) {
    const Term z("round", arg);
    return make_complex(real(z).apply(op), imag(z).apply(op)).tensor();
  }
  return detail::is_inexact(x.dtype()) ? math(op, arg) : detail::record_copy(x, arg.caller());
}

// A real factor or divisor scales each part. As a complex number it would cost more, and its imaginary part
// of 0 would make NaN of an infinity.
Tensor scaled(const Call& call, Op op, const Operand& z, const Operand& factor, Common common) {
  const Term whole(call, z, common);
  common.dtype = detail::part_dtype(common.dtype);
  const Term scale(call, factor, common);
  return make_complex(real(whole).apply(op, scale), imag(whole).apply(op, scale)).tensor();
}

Tensor binary(const Call& call, Op op, const Operand& a, const Operand& b, Common common) {
  if (detail::is_complex(common.dtype) && (op == Op::mul || op == Op::div)) [[unlikely]] {
    if (detail::kind_of(b) != detail::NumberKind::complex) return scaled(call, op, a, b, common);
    if (op == Op::mul && detail::kind_of(a) != detail::NumberKind::complex)
      return scaled(call, op, b, a, common);
  }
  if (common.dtype == boolean && (op == Op::add || op == Op::mul))
    op = op == Op::add ? Op::bit_or : Op::bit_and;
  if (const DType dtype = operand_dtype(call, op, common.promoted()); !common.half) common.dtype = dtype;
  call.check_shape(common.shape, common.dtype);
  const Converted first(call, a, common);
  const Converted second(call, b, common);
  Tensor result =
      detail::record_elementwise(op, common.dtype, common.shape, {first.get(), second.get()}, call.caller);
  return narrowed(call, std::move(result), common);
}

Tensor binary(std::string_view name, Op op, const Operand& a, const Operand& b) {
  const Call call{name, a.caller()};
  return binary(call, op, a, b, unify(call, {&a, &b}));
}

Tensor choice(std::string_view name, Op op, const Operand& a, const Operand& b) {
  const Call call{name, a.caller()};
  Common common = unify(call, {&a, &b});
  common.allows_infinity = true;
  return binary(call, op, a, b, std::move(common));
}

Tensor division(std::string_view name, Op op, const Operand& a, const Operand& divisor) {
  const Call call{name, a.caller()};
  Common common = unify(call, {&a, &divisor});
  if (!detail::is_inexact(common.dtype) && divisor.tensor() == nullptr) {
    const std::optional<Extent> named = detail::OperandAccess::named(divisor);
    const Extent magnitude =
        named ? detail::max(*named, -*named) : Extent(number_of_64_bits(call, divisor).bits != 0 ? 1 : 0);
    // With no elements, nothing is divided.
    const Extent least = detail::min(detail::element_count(common.shape), 1);
    call.require<ShapeError>(magnitude - least, [] { return std::string("an integer is divided by 0"); });
  }
  return binary(call, op, a, divisor, std::move(common));
}

Tensor logical(std::string_view name, Op op, const Operand& a, const Operand& b) {
  const Call call{name, a.caller()};
  const auto truth = [&](const Operand& operand) {
    if (const DType own = detail::OperandAccess::number_dtype(operand);
        own == c128 || detail::OperandAccess::named(operand))
      return cast(call, filled_with(call, operand, own, {}, unify(call, {&a, &b}).device), boolean);
    return operand.tensor() != nullptr ? cast(call, call.defined(*operand.tensor()), boolean) : Tensor();
  };
  const auto as_operand = [&](const Operand& operand, const Tensor& converted) {
    if (converted.defined()) return Operand(converted, call.caller);
    return Operand(detail::OperandAccess::number(operand).cast(ir::DType::boolean).bits != 0, call.caller);
  };
  const Tensor first = truth(a);
  const Tensor second = truth(b);
  return binary(name, op, as_operand(a, first), as_operand(b, second));
}

// At a bound the gradient is all the value's, where a maximum would share it.
void clip_rule(detail::Backward& backward, detail::RuleArguments /*none*/) {
  const Term g = backward.cotangent(), x = backward.input(0), low = backward.input(1),
             high = backward.input(2);
  const Term zero = g.constant(0);
  backward.add(0, where((low <= x) & (x <= high), g, zero));
  backward.add(1, where((x < low) & (low <= high), g, zero));
  backward.add(2, where((high < x) | (high < low), g, zero));
}

}  // namespace

const detail::NamedRule detail::kClipRule{
    "clip", clip_rule,
    [](const TapeEntry& entry, RuleArguments /*none*/) { return is_elementwise_of(entry, 3); }};

Tensor add(Operand a, Operand b) { return binary("add", Op::add, a, b); }
Tensor subtract(Operand a, Operand b) { return binary("subtract", Op::sub, a, b); }
Tensor multiply(Operand a, Operand b) { return binary("multiply", Op::mul, a, b); }
Tensor divide(Operand a, Operand b) { return binary("divide", Op::div, a, b); }
Tensor floor_divide(Operand a, Operand b) { return division("floor_divide", Op::floor_div, a, b); }
Tensor remainder(Operand a, Operand b) { return division("remainder", Op::mod, a, b); }
Tensor maximum(Operand a, Operand b) { return choice("maximum", Op::maximum, a, b); }
Tensor minimum(Operand a, Operand b) { return choice("minimum", Op::minimum, a, b); }
Tensor hypot(Operand a, Operand b) { return binary("hypot", Op::hypot, a, b); }
Tensor atan2(Operand y, Operand x) { return binary("atan2", Op::atan2, y, x); }
Tensor copysign(Operand magnitude, Operand sign) { return binary("copysign", Op::copysign, magnitude, sign); }

Tensor bitwise_and(Operand a, Operand b) { return binary("bitwise_and", Op::bit_and, a, b); }
Tensor bitwise_or(Operand a, Operand b) { return binary("bitwise_or", Op::bit_or, a, b); }
Tensor bitwise_xor(Operand a, Operand b) { return binary("bitwise_xor", Op::bit_xor, a, b); }
Tensor bitwise_left_shift(Operand a, Operand b) { return binary("bitwise_left_shift", Op::shift_left, a, b); }
Tensor bitwise_right_shift(Operand a, Operand b) {
  return binary("bitwise_right_shift", Op::shift_right, a, b);
}
Tensor bitwise_invert(Arg x) { return unary("bitwise_invert", Op::bit_not, x); }

Tensor logical_and(Operand a, Operand b) { return logical("logical_and", Op::bit_and, a, b); }
Tensor logical_or(Operand a, Operand b) { return logical("logical_or", Op::bit_or, a, b); }
Tensor logical_xor(Operand a, Operand b) { return logical("logical_xor", Op::bit_xor, a, b); }
Tensor logical_not(Arg x) { return Term("logical_not", x).cast(boolean).apply(Op::bit_not).tensor(); }

Tensor floor(Arg x) { return rounding(Op::floor, x); }
Tensor ceil(Arg x) { return rounding(Op::ceil, x); }
Tensor round(Arg x) { return rounding(Op::round, x); }
Tensor trunc(Arg x) { return rounding(Op::trunc, x); }

Tensor sqrt(Arg x) { return math(Op::sqrt, x); }
Tensor rsqrt(Arg x) { return math(Op::rsqrt, x); }
Tensor exp(Arg x) { return math(Op::exp, x); }
Tensor exp2(Arg x) { return math(Op::exp2, x); }
Tensor expm1(Arg x) { return math(Op::expm1, x); }
Tensor log(Arg x) { return math(Op::log, x); }
Tensor log2(Arg x) { return math(Op::log2, x); }
Tensor log10(Arg x) { return math(Op::log10, x); }
Tensor log1p(Arg x) { return math(Op::log1p, x); }
Tensor sin(Arg x) { return math(Op::sin, x); }
Tensor cos(Arg x) { return math(Op::cos, x); }
Tensor tan(Arg x) { return math(Op::tan, x); }
Tensor asin(Arg x) { return math(Op::asin, x); }
Tensor acos(Arg x) { return math(Op::acos, x); }
Tensor atan(Arg x) { return math(Op::atan, x); }
Tensor sinh(Arg x) { return math(Op::sinh, x); }
Tensor cosh(Arg x) { return math(Op::cosh, x); }
Tensor tanh(Arg x) { return math(Op::tanh, x); }
Tensor asinh(Arg x) { return math(Op::asinh, x); }
Tensor acosh(Arg x) { return math(Op::acosh, x); }
Tensor atanh(Arg x) { return math(Op::atanh, x); }
Tensor erf(Arg x) { return math(Op::erf, x); }
Tensor erfc(Arg x) { return math(Op::erfc, x); }
Tensor erfinv(Arg x) { return math(Op::erfinv, x); }
Tensor lgamma(Arg x) { return math(Op::lgamma, x); }
Tensor digamma(Arg x) { return math(Op::digamma, x); }

Tensor real(Arg z) { return unless_real(Op::real, z); }
Tensor imag(Arg z) { return imag(Term("imag", z)).tensor(); }
Tensor conj(Arg z) { return unless_real(Op::conj, z); }

Tensor angle(Arg z) {
  const Term value("angle", z);
  return binary("angle", Op::atan2, {imag(value).tensor(), z.caller()}, real(value).tensor());
}

Tensor make_complex(Operand re, Operand im) {
  const Call call{"make_complex", re.caller()};
  Common common = unify(call, {&re, &im});
  if (detail::is_complex(common.dtype)) call.refuse_complex(describe(common.dtype));
  common.dtype = detail::working_dtype(common.dtype);
  common.half = std::nullopt;
  return make_complex(Term(call, re, common), Term(call, im, common)).tensor();
}

Tensor negative(Arg x) { return unary("negative", Op::neg, x); }
Tensor positive(Arg x) { return Term("positive", x).copy().tensor(); }

Tensor abs(Arg x) {
  const Tensor& value = Call{"abs", x.caller()}.defined(x.tensor());
  if (detail::is_complex(value.dtype())) {
    const Term z("abs", x);
    return real(z).apply(Op::hypot, imag(z)).tensor();
  }
  return value.dtype() == boolean ? detail::record_copy(value, x.caller()) : unary("abs", Op::abs, x);
}

Tensor square(Arg x) {
  const Operand operand(x.tensor(), x.caller());
  return binary("square", Op::mul, operand, operand);
}

Tensor pow(Operand base, Operand exponent) {
  const Call call{"pow", base.caller()};
  const Common common = unify(call, {&base, &exponent});
  if (!detail::is_inexact(common.dtype) && exponent.tensor() == nullptr) {
    const std::optional<Extent> named = detail::OperandAccess::named(exponent);
    const bool is_negative = !named && number_of_64_bits(call, exponent).to_double() < 0;
    call.require<ShapeError>(named.value_or(is_negative ? -1 : 0), [] {
      return std::string("an integer's negative power is no integer: convert the base to a float");
    });
  }
  const std::optional<double> small = detail::small_exponent(exponent, common.dtype);
  if (!small || base.tensor() == nullptr) return binary(call, Op::pow, base, exponent, common);
  return detail::small_power(Term(call, base, common), *small).tensor();
}

Tensor fma(Operand a, Operand b, Operand c) {
  const Call call{"fma", a.caller()};
  const Common common = unify(call, {&a, &b, &c});
  const bool rounds = detail::is_float(operand_dtype(call, Op::mul, common.dtype));
  const Term x(call, a, common);
  const Term y(call, b, common);
  const Term z(call, c, common);
  return narrowed(call, (rounds ? fma(x, y, z) : x * y + z).tensor(), common);
}

Tensor where(Arg condition, Operand if_true, Operand if_false) {
  const Call call{"where", condition.caller()};
  const Tensor& mask = call.defined(condition.tensor());
  if (mask.dtype() != boolean)
    call.fail<DTypeError>("the condition is ", describe(mask), ", and must be bool");
  Common common = unify(call, {&if_true, &if_false}, &mask);
  common.allows_infinity = true;
  call.check_shape(common.shape, common.dtype);
  if (common.half) {
    // Choosing rounds nothing, so a tensor need not be widened.
    const auto rounded = [&](const Operand& operand) {
      if (const Tensor* x = operand.tensor()) return Term(call, *x).cast(*common.half);
      return Term(call, operand, common).cast(*common.half);
    };
    return where(Term(call, mask), rounded(if_true), rounded(if_false)).tensor();
  }
  const Converted first(call, if_true, common);
  const Converted second(call, if_false, common);
  return detail::record_elementwise(Op::select, common.dtype, common.shape,
                                    {&mask, first.get(), second.get()}, call.caller);
}

Tensor clip(Arg x, std::optional<Operand> low, std::optional<Operand> high) {
  const Call call{"clip", x.caller()};
  const Operand value(x.tensor(), x.caller());
  Common common = unify(call, {&value, low ? &*low : &value, high ? &*high : &value});
  common.allows_infinity = true;
  const Term given(call, value, common);
  if (!low && !high) return given.copy().tensor();
  const ir::DType dtype = to_ir(common.dtype);
  const Term floor = low ? Term(call, *low, common) : given.constant(ir::Literal::lowest(dtype));
  const Term ceiling = high ? Term(call, *high, common) : given.constant(ir::Literal::highest(dtype));
  Term result = low ? given.apply(Op::maximum, floor) : given;
  if (high) result = result.apply(Op::minimum, ceiling);
  detail::note_rule(detail::kClipRule, {&given.tensor(), &floor.tensor(), &ceiling.tensor()},
                    result.tensor());
  return narrowed(call, result.tensor(), common);
}

Tensor bitcast(Arg x, DType dtype) {
  const Term value("bitcast", x);
  value.call().check_dtype(dtype);
  if (!accepts(Op::bitcast, to_ir(dtype)) || !accepts(Op::bitcast, to_ir(value.dtype())) ||
      detail::byte_size(dtype) != detail::byte_size(value.dtype())) {
    value.call().fail<DTypeError>("cannot read ", describe(x.tensor()), " as ", describe(dtype),
                                  ": the dtypes must have one size, and neither may be bool or complex");
  }
  return (dtype == value.dtype() ? value.copy() : value.bitcast(dtype)).tensor();
}

Tensor astype(Arg x, DType dtype) {
  const Call call{"astype", x.caller()};
  return cast_as_asked(call, call.defined(x.tensor()), dtype);
}

}  // namespace plait
