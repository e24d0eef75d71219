#include "codegen/cuda/elementwise.h"

#include <cmath>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "ir/check.h"

namespace plait::codegen::cuda {
namespace {

using absl::StrCat;
using ir::DType;
using ir::Op;
using Operands = std::span<const std::string>;

std::string call(const std::string& function, const std::string& argument) {
  return StrCat(function, "(", argument, ")");
}

std::string call(const std::string& function, Operands arguments) {
  return call(function, absl::StrJoin(arguments, ", "));
}

std::string infix(const char* symbol, Operands x) { return StrCat(x[0], " ", symbol, " ", x[1]); }

// An f32 that rounds to the narrow float as `x` itself would.
std::string to_f32_before(const std::string& x, DType from, DType narrow) {
  if (from == DType::f32) return x;
  if (from == DType::f64) return call("to_odd_f32", x);
  // An integer that f32 would round is far past the end of all but bf16.
  if (ir::bit_size(from) <= 16 || narrow != DType::bf16) return call("f32", x);
  return call("to_odd_f32", call(ir::bit_size(from) == 64 ? "to_odd_f64" : "f64", x));
}

std::string cast(const std::string& x, DType from, DType to) {
  if (from == to) return x;
  if (is_narrow_float(from)) return cast(call("from_" + type_name(from), x), DType::f32, to);
  if (to == DType::boolean) return x + " != 0";
  if (is_narrow_float(to)) return call("to_" + type_name(to), to_f32_before(x, from, to));
  if (is_float(from) && is_integer(to)) return call("to_integer<" + type_name(to) + ">", x);
  return call(type_name(to), x);
}

// The other ops bear the names of CUDA's math functions, whose documented errors are within plait's bounds.
std::string on_floats(Op op, DType dtype, Operands x) {
  const auto math = [&](std::string name) { return call(dtype == DType::f32 ? name + "f" : name, x); };
  // clang-format off
  switch (op) {
    case Op::neg:       return "-" + x[0];
    case Op::abs:       return math("fabs");
    case Op::round:     return math("rint");
    case Op::add:       return infix("+", x);
    case Op::sub:       return infix("-", x);
    case Op::mul:       return infix("*", x);
    case Op::div:       return infix("/", x);
    case Op::floor_div: return call("divide_floats", x) + ".whole";
    case Op::mod:       return call("divide_floats", x) + ".left";
    case Op::maximum:   return call("maximum", x);
    case Op::minimum:   return call("minimum", x);
    case Op::digamma:   return call("digamma", x);
    default:            return math(std::string(ir::name(op)));
  }
  // clang-format on
}

std::string on_integers(Op op, DType dtype, Operands x) {
  const std::string type = type_name(dtype);
  // Signed overflow is undefined, and so is that of narrow unsigned types, which are promoted to int.
  const auto wrapping = [&](const std::string& a, const char* symbol, const std::string& b) {
    const std::string wide = ir::bit_size(dtype) == 64 ? "u64" : "u32";
    return call(type, StrCat(call(wide, a), " ", symbol, " ", call(wide, b)));
  };
  // clang-format off
  switch (op) {
    case Op::neg:         return wrapping("0", "-", x[0]);
    case Op::abs:         return is_signed(dtype) ? StrCat(x[0], " < 0 ? ", wrapping("0", "-", x[0]), " : ", x[0]) : x[0];
    case Op::bit_not:     return dtype == DType::boolean ? "!" + x[0] : call(type, "~" + x[0]);
    case Op::add:         return wrapping(x[0], "+", x[1]);
    case Op::sub:         return wrapping(x[0], "-", x[1]);
    case Op::mul:         return wrapping(x[0], "*", x[1]);
    case Op::floor_div:   return call("divide_integers", x) + ".whole";
    case Op::mod:         return call("divide_integers", x) + ".left";
    case Op::pow:         return call("integer_pow", x);
    case Op::maximum:     return StrCat(infix("<", x), " ? ", x[1], " : ", x[0]);
    case Op::minimum:     return StrCat(infix("<", x), " ? ", x[0], " : ", x[1]);
    case Op::bit_and:     return infix("&", x);
    case Op::bit_or:      return infix("|", x);
    case Op::bit_xor:     return infix("^", x);
    case Op::shift_left:  return call("shift_left", x);
    case Op::shift_right: return call("shift_right", x);
    default:              ir::fail("every op on integers has a formula");
  }
  // clang-format on
}

bool reads_back_exactly(const ir::Literal& literal) {
  const double value = literal.to_double();
  return value == 0 ||
         (literal.dtype == DType::f32 ? std::isnormal(static_cast<float>(value)) : std::isnormal(value));
}

}  // namespace

std::string literal_text(const ir::Literal& literal) {
  const DType dtype = literal.dtype;
  const std::string bits = StrCat("0x", absl::Hex(literal.bits), ir::bit_size(dtype) == 64 ? "ull" : "u");
  if (dtype == DType::boolean) return literal.bits != 0 ? "true" : "false";
  if (is_narrow_float(dtype)) return bits;
  if (is_integer(dtype)) {
    const bool is_short = std::abs(literal.to_double()) < 1e9;
    return is_short ? StrCat(literal.to_int()) : call(type_name(dtype), bits);
  }
  if (!reads_back_exactly(literal)) return call("bit_cast<" + type_name(dtype) + ">", bits);
  const std::string digits = to_string(literal);
  const bool looks_whole = digits.find_first_of(".e") == std::string::npos;
  return StrCat(digits, looks_whole ? ".0" : "", dtype == DType::f32 ? "f" : "");
}

std::string elementwise_text(Op op, DType result, DType operand, Operands x) {
  // clang-format off
  switch (op) {
    case Op::cast:       return cast(x[0], operand, result);
    case Op::bitcast:    return call("bit_cast<" + type_name(result) + ">", x);
    case Op::equal:      return infix("==", x);
    case Op::not_equal:  return infix("!=", x);
    case Op::less:       return infix("<", x);
    case Op::less_equal: return infix("<=", x);
    case Op::select:     return StrCat(x[0], " ? ", x[1], " : ", x[2]);
    default:             return is_float(operand) ? on_floats(op, operand, x) : on_integers(op, operand, x);
  }
  // clang-format on
}

}  // namespace plait::codegen::cuda
