// Arithmetic, comparisons, logic and casts.
#include <cmath>

#include "onnx_import/operators.h"

namespace plait::onnx_import {
namespace {

using Binary = Tensor (*)(Operand, Operand);

auto unary(Tensor (*op)(Arg)) {
  return [op](Node& n) { return op(n[0]).astype(n[0].dtype()); };
}

auto test(Tensor (*op)(Arg)) {
  return [op](Node& n) { return op(n[0]); };
}

// Two or more operands of one type.
Tensors operands_of(Node& n) {
  const Tensors operands = n.tensors();
  for (const Tensor& x : operands) {
    if (x.dtype() != operands.front().dtype())
      refuse("its inputs must have one type, and have ", operands.front().dtype(), " and ", x.dtype());
  }
  return aligned(operands);
}

Tensor fold(const Tensors& operands, Binary op) {
  Tensor total = operands.at(0);
  for (size_t index = 1; index < operands.size(); ++index) total = op(total, operands[index]);
  return total;
}

auto variadic(Binary op) {
  return [op](Node& n) { return fold(operands_of(n), op); };
}

std::pair<Tensor, Tensor> pair_of(Node& n) {
  if (n.input_count() != 2) refuse("it takes 2 inputs");
  const Tensors operands = operands_of(n);
  return {operands[0], operands[1]};
}

auto binary(Binary op) {
  return [op](Node& n) {
    const auto [a, b] = pair_of(n);
    return op(a, b);
  };
}

// The remainder that has the dividend's sign, as C's has.
Tensor truncated_remainder(const Tensor& a, const Tensor& b) {
  if (is_float(a.dtype())) return copysign(remainder(abs(a), abs(b)), a);
  const Tensor rest = remainder(a, b);
  return is_unsigned(a.dtype()) ? rest : where((rest != 0) & ((a < 0) != (b < 0)), rest - b, rest);
}

// Integers round toward zero. For sizes, which are never negative, the correction folds away.
Tensor quotient(Node& n) {
  const auto [a, b] = pair_of(n);
  if (is_float(a.dtype()) || a.dtype() == c64 || a.dtype() == c128) return a / b;
  const Tensor floored = floor_divide(a, b);
  if (is_unsigned(a.dtype())) return floored;
  return floored + (((a < 0) != (b < 0)) & (floored * b != a)).astype(a.dtype());
}

Tensor modulo(Node& n) {
  const auto [a, b] = pair_of(n);
  return n.flag("fmod") ? truncated_remainder(a, b) : remainder(a, b);
}

Tensor power(Node& n) {
  const Tensors both = aligned({n[0], n[1]});
  const DType dtype = both[0].dtype();
  const std::optional<double> exponent = n.value(1).number;
  if (exponent && n[1].ndim() <= n[0].ndim() && (*exponent == 2 || *exponent == 3)) {
    const Tensor x = widened(both[0]);
    return (*exponent == 2 ? x * x : x * x * x).astype(dtype);
  }
  if (!is_float(dtype) && !is_float(both[1].dtype())) return pow(both[0], both[1].astype(dtype));
  const DType working = dtype == f64 || both[1].dtype() == f64 || !is_float(dtype) ? f64 : f32;
  return pow(both[0].astype(working), both[1].astype(working)).astype(dtype);
}

Tensor clipped(Node& n) {
  Tensor x = n[0];
  if (n.version() < 11) return clip(x, n.real("min", -HUGE_VAL), n.real("max", HUGE_VAL));
  if (n.has(1)) x = maximum(x, scalar(n[1]));
  return n.has(2) ? minimum(x, scalar(n[2])) : x;
}

Value cast_to(Node& n, ElementType type) {
  n.disregard("round_mode");  // It is only for a type that is refused.
  Value result = convert(n[0], type, n.flag("saturate", true));
  // Small whole numbers are the same in every type that can be an exponent.
  const std::optional<double> number = n.value(0).number;
  if (type.dtype == n[0].dtype() || (is_float(type.dtype) && (number == 2 || number == 3)))
    result.number = number;
  return result;
}

Tensor reinterpreted(Node& n) {
  const ElementType type = element_type(n.integer("to"));
  if (type.narrow_bits != 0 || n.value(0).narrow_bits != 0)
    refuse("integers of under 8 bits are not supported");
  const Tensor x = n[0].dtype() == boolean ? n[0].astype(u8) : n[0];
  return type.dtype == boolean ? bitcast(x, u8) != 0 : bitcast(x, type.dtype);
}

Tensor is_infinite(Node& n) {
  const Tensor x = widened(n[0]);
  return isinf(x) & where(x > 0, n.flag("detect_positive", true), n.flag("detect_negative", true));
}

Tensor shifted(Node& n) {
  const auto [a, b] = pair_of(n);
  n.text("direction");
  return n.choice("direction", {"LEFT", "RIGHT"}) == "LEFT" ? a << b : a >> b;
}

Tensor averaged(Node& n) {
  Tensors operands = operands_of(n);
  for (Tensor& x : operands) x = widened(x);
  return (fold(operands, add) / operands.size()).astype(n[0].dtype());
}

Tensor chosen(Node& n) {
  const Tensors all = aligned({n[0], n[1], n[2]});
  return where(all[0], all[1], all[2]);
}

}  // namespace

Operators elementwise_operators() {
  return {
      {"Abs", "", unary(abs)},
      {"Acos", "", unary(acos)},
      {"Acosh", "", unary(acosh)},
      {"Add", "", binary(add)},
      {"And", "", binary(logical_and)},
      {"Asin", "", unary(asin)},
      {"Asinh", "", unary(asinh)},
      {"Atan", "", unary(atan)},
      {"Atanh", "", unary(atanh)},
      {"BitCast", "to", reinterpreted},
      {"BitShift", "direction", shifted},
      {"BitwiseAnd", "", binary(bitwise_and)},
      {"BitwiseNot", "", unary(bitwise_invert)},
      {"BitwiseOr", "", binary(bitwise_or)},
      {"BitwiseXor", "", binary(bitwise_xor)},
      {"Cast", "round_mode saturate to", [](Node& n) { return cast_to(n, element_type(n.integer("to"))); },
       6},
      {"CastLike", "round_mode saturate",
       [](Node& n) { return cast_to(n, {n[1].dtype(), n.value(1).narrow_bits}); }},
      {"Ceil", "", unary(ceil)},
      {"Clip", "max min", clipped},
      {"Cos", "", unary(cos)},
      {"Cosh", "", unary(cosh)},
      {"Div", "", quotient},
      {"Equal", "", binary([](Operand a, Operand b) { return a == b; })},
      {"Erf", "", unary(erf)},
      {"Exp", "", unary(exp)},
      {"Expm1", "", unary(expm1)},
      {"Floor", "", unary(floor)},
      {"Greater", "", binary(greater)},
      {"GreaterOrEqual", "", binary(greater_equal)},
      {"IsInf", "detect_negative detect_positive", is_infinite},
      {"IsNaN", "", test(isnan)},
      {"Less", "", binary(less)},
      {"LessOrEqual", "", binary(less_equal)},
      {"Log", "", unary(log)},
      {"Log1p", "", unary(log1p)},
      {"Max", "", variadic(maximum)},
      {"Mean", "", averaged},
      {"Min", "", variadic(minimum)},
      {"Mod", "fmod", modulo},
      {"Mul", "", binary(multiply)},
      {"Neg", "", unary(negative)},
      {"Not", "", test(logical_not)},
      {"Or", "", binary(logical_or)},
      {"Pow", "", power},
      {"Reciprocal", "", unary(reciprocal)},
      {"Round", "", unary(round)},
      {"Sign", "", unary(sign)},
      {"Sin", "", unary(sin)},
      {"Sinh", "", unary(sinh)},
      {"Sqrt", "", unary(sqrt)},
      {"Sub", "", binary(subtract)},
      {"Sum", "", variadic(add)},
      {"Tan", "", unary(tan)},
      {"Tanh", "", unary(tanh)},
      {"Where", "", chosen},
      {"Xor", "", binary(logical_xor)},
  };
}

}  // namespace plait::onnx_import
