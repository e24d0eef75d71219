#include "passes/lower/scaled_product.h"

namespace plait::passes {
namespace {

using ir::Op;

// The layout of a float, whose bits are handled as a signed integer.
struct Format {
  DType bits;
  int fraction_width;
  int64_t bias;
};

Format format_of(DType dtype) {
  return dtype == DType::f64 ? Format{DType::i64, 52, 1023} : Format{DType::i32, 23, 127};
}

// `op` of an integer and a constant.
ValueId apply(Scope& scope, Op op, ValueId x, int64_t constant) {
  return scope.compute(op, {x, scope.constant(ir::Literal::from_int(constant, scope.type_of(x).dtype))});
}

ValueId cast(const Scope& scope, ValueId x, DType dtype) {
  return scope.type_of(x).dtype == dtype ? x : scope.compute(Op::cast, dtype, {x});
}

ValueId add_exponents(const Scope& scope, ValueId a, ValueId b) {
  return scope.compute(Op::add, {a, cast(scope, b, scope.type_of(a).dtype)});
}

// The exponent is that of a normal number.
ValueId power_of_two(Scope& scope, ValueId exponent, DType dtype) {
  const Format format = format_of(dtype);
  const ValueId field = apply(scope, Op::add, exponent, format.bias);
  return scope.compute(Op::bitcast, dtype, {apply(scope, Op::shift_left, field, format.fraction_width)});
}

}  // namespace

State to_scaled(Scope& scope, ValueId x) {
  const DType dtype = scope.type_of(x).dtype;
  const auto [bits, width, bias] = format_of(dtype);
  // Multiplying by a power of two leaves zeros, infinities and NaN as they are, where replacing the exponent
  // field would not. The limit on the field keeps that power normal.
  const ValueId own =
      apply(scope, Op::bit_and, scope.compute(Op::bitcast, bits, {x}), (2 * bias + 1) << width);
  const ValueId field = apply(scope, Op::minimum, own, (2 * bias - 1) << width);
  const ValueId inverse =
      scope.compute(Op::sub, {scope.constant(ir::Literal::from_int((2 * bias) << width, bits)), field});
  return {scope.compute(Op::mul, {x, scope.compute(Op::bitcast, dtype, {inverse})}),
          apply(scope, Op::sub, apply(scope, Op::shift_right, field, width), bias)};
}

State normalized(Scope& scope, const State& scaled) {
  const State parts = to_scaled(scope, scaled[0]);
  return {parts[0], add_exponents(scope, scaled[1], parts[1])};
}

State with_wide_exponent(const Scope& scope, const State& scaled) {
  return {scaled[0], cast(scope, scaled[1], DType::i64)};
}

State multiply_scaled(Scope& scope, const State& a, const State& b) {
  const State product = to_scaled(scope, scope.compute(Op::mul, {a[0], b[0]}));
  return {product[0], add_exponents(scope, a[1], add_exponents(scope, b[1], product[1]))};
}

ValueId from_scaled(Scope& scope, const State& scaled) {
  const DType dtype = scope.type_of(scaled[0]).dtype;
  const Format format = format_of(dtype);
  // Two normal powers of two reach past both ends of the dtype's range, and only the second one rounds.
  const int64_t limit = 2 * (format.bias - 1);
  const ValueId clamped = apply(scope, Op::maximum, apply(scope, Op::minimum, scaled[1], limit), -limit);
  const ValueId exponent = cast(scope, clamped, format.bits);
  const ValueId half = apply(scope, Op::shift_right, exponent, 1);
  const ValueId partly = scope.compute(Op::mul, {scaled[0], power_of_two(scope, half, dtype)});
  return scope.compute(Op::mul,
                       {partly, power_of_two(scope, scope.compute(Op::sub, {exponent, half}), dtype)});
}

}  // namespace plait::passes
