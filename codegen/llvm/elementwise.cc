#include "codegen/llvm/elementwise.h"

#include <vector>

#include "codegen/llvm/math/arithmetic.h"
#include "codegen/llvm/math/cast.h"
#include "codegen/llvm/math/value.h"
#include "ir/check.h"

namespace plait::codegen {
namespace {

using ir::DType;
using ir::Op;
using math::Value;
using Operands = std::span<const Value>;

// The ops that have no inline formula bear the names of libm's functions.
Value approximate(Op op, Operands x) {
  if (op == Op::rsqrt) return 1 / sqrt(x[0]);
  return call_libm(ir::name(op), x);
}

// On any dtype but the half types.
Value compute(Op op, Operands x) {
  const bool is_float = ir::is_float(x[0].dtype());
  // clang-format off
  switch (op) {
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
    default:              break;
  }
  // clang-format on
  ir::check(ir::info(op).rounding == ir::Rounding::approximate, "every exact elementwise op has a formula");
  return approximate(op, x);
}

// f32 has over twice the precision of a half type, so rounding twice does not change + - * / or sqrt.
Value compute_on_halves(Op op, DType result, Operands x) {
  constexpr int kSign = 0x8000;
  const Value bits = x[0].bits();
  if (op == Op::neg) return (bits ^ kSign).reinterpret(result);
  if (op == Op::abs) return (bits & ~kSign).reinterpret(result);
  if (op == Op::copysign) return ((bits & ~kSign) | (x[1].bits() & kSign)).reinterpret(result);
  std::vector<Value> widened;
  for (const Value& operand : x) widened.push_back(cast(operand, DType::f32));
  return cast(compute(op, widened), result);
}

Value apply(Op op, DType result, Operands x) {
  if (op == Op::cast) return cast(x[0], result);
  if (op == Op::bitcast) return x[0].reinterpret(result);
  if (op == Op::select) return select(x[0], x[1], x[2]);
  if (op == Op::fma) return exact_fma(x[0], x[1], x[2]);
  return ir::is_half(x[0].dtype()) ? compute_on_halves(op, result, x) : compute(op, x);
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
  return apply(op, result.dtype, values).get();
}

}  // namespace plait::codegen
