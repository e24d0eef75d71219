// Every elementwise op, on tensors and on plain numbers.
#include <absl/strings/substitute.h>
#include <plait/plait.h>

#include "tests/random/operation.h"

namespace plait::fuzz {
namespace {

using absl::Substitute;
using Unary = Tensor (*)(Arg);
using Binary = Tensor (*)(Operand, Operand);

void require_broadcast(const Call& call) {
  for (const Value* a : call.operands) {
    for (const Value* b : call.operands) require(can_broadcast(a->shape(), b->shape()));
  }
}

// For ops that would show a NaN's sign or payload, which may differ from one compilation to another.
Value without_nan(const Value& x) {
  if (!is_float(x.tensor)) return {x.tensor, x.name};
  return {where(isnan(x.tensor), 1, x.tensor), Substitute("where(isnan($0), 1, $0)", x.name)};
}

Operation unary(const std::string& name, int weight, Unary function) {
  return {name, Arity::one, weight, [=](Call& call) {
            return Value{function(call.tensor()), Substitute("$0($1)", name, call.name())};
          }};
}

// One time in three, a plain number stands on one side.
Operation binary(const std::string& name, int weight, Binary function) {
  return {name, Arity::two_broadcast, weight, [=](Call& call) -> Value {
            if (!call.random.one_in(3)) {
              require_broadcast(call);
              return {function(call.tensor(0), call.tensor(1)),
                      Substitute("$0($1, $2)", name, call.name(0), call.name(1))};
            }
            const double number =
                call.random.pick({0.0, 1.0, 2.0, 2.0, 3.0, 7.0, -1.0, -2.0, 0.5, 0.1, -1.5}) + call.nudge();
            const auto whole = static_cast<int>(number);
            const Operand operand = whole == number ? Operand(whole) : Operand(number);
            if (call.random.one_in(3))
              return {function(operand, call.tensor()), Substitute("$0($1, $2)", name, number, call.name())};
            // Integers take a divisor of 0, or a negative exponent, only from a tensor.
            const bool is_refused =
                name == "pow" ? whole < 0 : whole == 0 && (name == "floor_divide" || name == "remainder");
            if (is_refused && whole == number && call.tensor().dtype() < f16) {
              return {function(call.tensor(), full_like(call.tensor(), whole)),
                      Substitute("$0($1, full_like($1, $2))", name, call.name(), whole)};
            }
            return {function(call.tensor(), operand), Substitute("$0($1, $2)", name, call.name(), number)};
          }};
}

Value converted(Call& call) {
  const DType dtype = call.random.one_in(3) ? f32 : any_dtype(call.random);
  return {call.tensor().astype(dtype), Substitute("$0.astype($1)", call.name(), spell(dtype))};
}

Value reinterpreted(Call& call) {
  const DType dtype = any_dtype(call.random);
  const Value x = without_nan(*call.operands[0]);
  return {bitcast(x.tensor, dtype), Substitute("bitcast($0, $1)", x.code, spell(dtype))};
}

Value sign_bit(Call& call) {
  const Value x = without_nan(*call.operands[0]);
  return {signbit(x.tensor), Substitute("signbit($0)", x.code)};
}

Value with_sign(Call& call) {
  require_broadcast(call);
  const Value sign = without_nan(*call.operands[1]);
  return {copysign(call.tensor(), sign.tensor), Substitute("copysign($0, $1)", call.name(), sign.code)};
}

Value selected(Call& call) {
  require_broadcast(call);
  return {where(call.tensor(2) > 0, call.tensor(0), call.tensor(1)),
          Substitute("where($2 > 0, $0, $1)", call.name(0), call.name(1), call.name(2))};
}

Value clipped(Call& call) {
  require_broadcast(call);
  return {clip(call.tensor(0), call.tensor(1), call.tensor(2)),
          Substitute("clip($0, $1, $2)", call.name(0), call.name(1), call.name(2))};
}

Value multiplied_and_added(Call& call) {
  require_broadcast(call);
  return {fma(call.tensor(0), call.tensor(1), call.tensor(2)),
          Substitute("fma($0, $1, $2)", call.name(0), call.name(1), call.name(2))};
}

Value outer_product(Call& call) {
  require(call.shape() == call.operands[1]->shape());
  const int axis = call.any_axis();
  return {call.tensor(0).unsqueeze(axis + 1) * call.tensor(1).unsqueeze(axis),
          Substitute("$0.unsqueeze($1) * $2.unsqueeze($3)", call.name(0), axis + 1, call.name(1), axis)};
}

}  // namespace

bool can_broadcast(const Extents& a, const Extents& b) {
  for (auto x = a.rbegin(), y = b.rbegin(); x != a.rend() && y != b.rend(); ++x, ++y) {
    if (*x != *y && *x != 1 && *y != 1) return false;
  }
  return true;
}

#define UNARY(name, weight) unary(#name, weight, name)
#define BINARY(name, weight) binary(#name, weight, name)

// Exact ops weigh more: their results are held to every bit, and so are the indices that fed them.
std::span<const Operation> elementwise_operations() {
  // clang-format off
  static const std::vector<Operation> table = {
      UNARY(negative, 4), UNARY(abs, 4), UNARY(square, 4), UNARY(sign, 1), UNARY(relu, 3),
      UNARY(floor, 1), UNARY(ceil, 1), UNARY(round, 1), UNARY(trunc, 1),
      UNARY(reciprocal, 1), UNARY(sqrt, 2), UNARY(rsqrt, 1), UNARY(erf, 1),
      UNARY(erfc, 1), UNARY(erfinv, 1), UNARY(lgamma, 1), UNARY(digamma, 1),
      UNARY(exp, 4), UNARY(exp2, 1), UNARY(expm1, 1),
      UNARY(log, 1), UNARY(log2, 1), UNARY(log10, 1), UNARY(log1p, 1),
      UNARY(sin, 1), UNARY(cos, 1), UNARY(tan, 1), UNARY(asin, 1), UNARY(acos, 1), UNARY(atan, 1),
      UNARY(sinh, 1), UNARY(cosh, 1), UNARY(tanh, 2), UNARY(asinh, 1), UNARY(acosh, 1), UNARY(atanh, 1),
      UNARY(sigmoid, 1), UNARY(silu, 1), UNARY(gelu, 1), UNARY(gelu_tanh, 1),
      UNARY(isnan, 1), UNARY(isinf, 1), UNARY(isfinite, 1), UNARY(logical_not, 1), UNARY(bitwise_invert, 2),
      BINARY(add, 30), BINARY(subtract, 18), BINARY(multiply, 24), BINARY(divide, 8),
      BINARY(floor_divide, 3), BINARY(remainder, 3), BINARY(pow, 3), BINARY(maximum, 5), BINARY(minimum, 5),
      BINARY(atan2, 1), BINARY(hypot, 1), BINARY(logaddexp, 1), BINARY(nextafter, 1),
      BINARY(operator==, 1), BINARY(not_equal, 1), BINARY(less, 1), BINARY(less_equal, 1),
      BINARY(greater, 1), BINARY(greater_equal, 1),
      BINARY(logical_and, 1), BINARY(logical_or, 1), BINARY(logical_xor, 1),
      BINARY(bitwise_and, 3), BINARY(bitwise_or, 3), BINARY(bitwise_xor, 3),
      BINARY(bitwise_left_shift, 3), BINARY(bitwise_right_shift, 3),
      {"astype", Arity::one, 16, converted},
      {"bitcast", Arity::one, 6, reinterpreted},
      {"signbit", Arity::one, 1, sign_bit},
      {"copysign", Arity::two_broadcast, 1, with_sign},
      {"where", Arity::three_broadcast, 8, selected},
      {"clip", Arity::three_broadcast, 2, clipped},
      {"fma", Arity::three_broadcast, 3, multiplied_and_added},
      {"outer product", Arity::two_alike, 6, outer_product},
  };
  // clang-format on
  return table;
}

}  // namespace plait::fuzz
