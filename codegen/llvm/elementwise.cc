#include "codegen/llvm/elementwise.h"

#include <optional>
#include <vector>

#include "codegen/llvm/math/arithmetic.h"
#include "codegen/llvm/math/cast.h"
#include "codegen/llvm/math/division.h"
#include "codegen/llvm/math/functions.h"
#include "codegen/llvm/math/value.h"
#include "ir/check.h"

namespace plait::codegen {
namespace {

using ir::DType;
using ir::Op;
using math::Value;
using Operands = std::span<const Value>;

std::optional<Value> inline_function(Op op, Operands x) {
  if (op == Op::rsqrt) return rsqrt(x[0]);
  // libm lacks two of these, and its lgamma writes a global variable.
  if (op == Op::erfinv) return erfinv(x[0]);
  if (op == Op::lgamma) return lgamma(x[0]);
  if (op == Op::digamma) return digamma(x[0]);
  if (!x[0].target().has_fma) return std::nullopt;
  // clang-format off
  switch (op) {
    case Op::exp:   return exp(x[0]);
    case Op::exp2:  return exp2(x[0]);
    case Op::expm1: return expm1(x[0]);
    case Op::log:   return log(x[0]);
    case Op::log2:  return log2(x[0]);
    case Op::log10: return log10(x[0]);
    case Op::log1p: return log1p(x[0]);
    case Op::pow:   return pow(x[0], x[1]);
    case Op::sin:   return sin(x[0]);
    case Op::cos:   return cos(x[0]);
    case Op::tan:   return tan(x[0]);
    case Op::asin:  return asin(x[0]);
    case Op::acos:  return acos(x[0]);
    case Op::atan:  return atan(x[0]);
    case Op::atan2: return atan2(x[0], x[1]);
    case Op::hypot: return hypot(x[0], x[1]);
    case Op::sinh:  return sinh(x[0]);
    case Op::cosh:  return cosh(x[0]);
    case Op::tanh:  return tanh(x[0]);
    case Op::asinh: return asinh(x[0]);
    case Op::acosh: return acosh(x[0]);
    case Op::atanh: return atanh(x[0]);
    case Op::erf:   return erf(x[0]);
    case Op::erfc:  return erfc(x[0]);
    default:        return std::nullopt;
  }
  // clang-format on
}

// The ops bear the names of libm's functions.
Value approximate(Op op, Operands x) {
  const std::optional<Value> result = inline_function(op, x);
  return result ? *result : call_libm(ir::name(op), x);
}

Value compute(Op op, DType result, Operands x) {
  const bool is_float = ir::is_float(x[0].dtype());
  // clang-format off
  switch (op) {
    case Op::cast:        return cast(x[0], result);
    case Op::bitcast:     return x[0].reinterpret(result);
    case Op::neg:         return -x[0];
    case Op::abs:         return is_float ? abs(x[0]) : select(x[0] < 0, -x[0], x[0]);
    case Op::bit_not:     return ~x[0];
    case Op::floor:       return floor(x[0]);
    case Op::ceil:        return ceil(x[0]);
    case Op::round:       return round(x[0]);
    case Op::trunc:       return trunc(x[0]);
    case Op::sqrt:        return sqrt(x[0]);
    case Op::add:         return x[0] + x[1];
    case Op::sub:         return x[0] - x[1];
    case Op::mul:         return x[0] * x[1];
    case Op::div:         return x[0] / x[1];
    case Op::floor_div:   return floor_div(x[0], x[1]);
    case Op::mod:         return mod(x[0], x[1]);
    case Op::pow:         return is_float ? approximate(op, x) : integer_pow(x[0], x[1]);
    case Op::maximum:     return maximum(x[0], x[1]);
    case Op::minimum:     return minimum(x[0], x[1]);
    case Op::copysign:    return copysign(x[0], x[1]);
    case Op::bit_and:     return x[0] & x[1];
    case Op::bit_or:      return x[0] | x[1];
    case Op::bit_xor:     return x[0] ^ x[1];
    case Op::shift_left:  return shift_left(x[0], x[1]);
    case Op::shift_right: return shift_right(x[0], x[1]);
    case Op::equal:       return x[0] == x[1];
    case Op::not_equal:   return x[0] != x[1];
    case Op::less:        return x[0] < x[1];
    case Op::less_equal:  return x[0] <= x[1];
    case Op::select:      return select(x[0], x[1], x[2]);
    case Op::fma:         return exact_fma(x[0], x[1], x[2]);
    default:              break;
  }
  // clang-format on
  ir::check(ir::info(op).rounding == ir::Rounding::approximate, "every exact elementwise op has a formula");
  return approximate(op, x);
}

}  // namespace

llvm::Type* register_type(llvm::LLVMContext& context, ir::Type type) {
  return math::llvm_type(context, type.dtype, type.lanes);
}

llvm::Value* emit_elementwise(llvm::IRBuilder<>& builder, const ir::Target& target, Op op, ir::Type result,
                              DType operand_dtype, std::span<llvm::Value* const> operands) {
  const math::Context context{builder, target, result.lanes};
  std::vector<Value> values;
  for (llvm::Value* operand : operands) {
    const bool is_condition = op == Op::select && values.empty();
    values.emplace_back(context, operand, is_condition ? DType::boolean : operand_dtype);
  }
  return compute(op, result.dtype, values).get();
}

}  // namespace plait::codegen
