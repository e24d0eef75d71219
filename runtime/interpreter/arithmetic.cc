#include "runtime/interpreter/arithmetic.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ir/check.h"
#include "ir/philox.h"
#include "runtime/interpreter/special_functions.h"

namespace plait::runtime::interpreter {
namespace {

using ir::DType;
using ir::Literal;
using ir::Op;

template <class Wide>
Wide library_function(Op op, Wide x, Wide y) {
  // clang-format off
  switch (op) {
    case Op::rsqrt: return 1 / std::sqrt(x);
    case Op::exp: return std::exp(x);
    case Op::exp2: return std::exp2(x);
    case Op::expm1: return std::expm1(x);
    case Op::log: return std::log(x);
    case Op::log2: return std::log2(x);
    case Op::log10: return std::log10(x);
    case Op::log1p: return std::log1p(x);
    case Op::sin: return std::sin(x);
    case Op::cos: return std::cos(x);
    case Op::tan: return std::tan(x);
    case Op::asin: return std::asin(x);
    case Op::acos: return std::acos(x);
    case Op::atan: return std::atan(x);
    case Op::sinh: return std::sinh(x);
    case Op::cosh: return std::cosh(x);
    case Op::tanh: return std::tanh(x);
    case Op::asinh: return std::asinh(x);
    case Op::acosh: return std::acosh(x);
    case Op::atanh: return std::atanh(x);
    case Op::erf: return std::erf(x);
    case Op::erfc: return std::erfc(x);
    case Op::erfinv: return static_cast<Wide>(precise_erfinv(x));
    case Op::lgamma: return static_cast<Wide>(precise_lgamma(x));
    case Op::digamma: return static_cast<Wide>(precise_digamma(x));
    // glibc's powl gives infinity for -inf to the power -2^63.
    case Op::pow:
      return std::isinf(x) ? std::pow(static_cast<double>(x), static_cast<double>(y)) : std::pow(x, y);
    case Op::atan2: return std::atan2(x, y);
    case Op::hypot: return std::hypot(x, y);
    default: ir::fail("not an approximate op");
  }
  // clang-format on
}

template <class Float>
Float float_mod(Float a, Float b) {
  const Float remainder = std::fmod(a, b);
  if (remainder == 0) return std::copysign(Float{0}, b);
  return (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

// As Python divides: the remainder goes first, so that a quotient never rounds up past an integer.
template <class Float>
Float float_floor_div(Float a, Float b) {
  if (b == 0) return a / b;
  const Float remainder = std::fmod(a, b);
  Float quotient = (a - remainder) / b;
  if (remainder != 0 && (remainder < 0) != (b < 0)) quotient -= 1;
  if (quotient == 0) return std::copysign(Float{0}, a / b);
  const Float below = std::floor(quotient);
  return quotient - below > Float{0.5} ? below + 1 : below;
}

template <class Float>
Float float_maximum(Float a, Float b) {
  if (std::isnan(a) || std::isnan(b)) return std::numeric_limits<Float>::quiet_NaN();
  return a < b || (a == b && std::signbit(a)) ? b : a;
}

template <class Float>
Float float_op(Op op, Float a, Float b, Float c) {
  // clang-format off
  switch (op) {
    case Op::neg: return -a;
    case Op::abs: return std::abs(a);
    case Op::floor: return std::floor(a);
    case Op::ceil: return std::ceil(a);
    case Op::round: return std::nearbyint(a);
    case Op::trunc: return std::trunc(a);
    case Op::sqrt: return std::sqrt(a);
    case Op::add: return a + b;
    case Op::sub: return a - b;
    case Op::mul: return a * b;
    case Op::div: return a / b;
    case Op::floor_div: return float_floor_div(a, b);
    case Op::mod: return float_mod(a, b);
    case Op::maximum: return float_maximum(a, b);
    case Op::minimum: return -float_maximum(-a, -b);
    case Op::copysign: return std::copysign(a, b);
    case Op::fma: return std::fma(a, b, c);
    default: ir::fail("not an exact op on floats");
  }
  // clang-format on
}

// Holds every value of every integer dtype, and the quotient of any two.
__extension__ using Integer = __int128;

Integer widen(Literal literal) {
  return ir::is_signed(literal.dtype) ? Integer{literal.to_int()} : literal.bits;
}

Integer integer_floor_div(Integer a, Integer b) {
  if (b == 0) return 0;
  return a % b != 0 && (a < 0) != (b < 0) ? a / b - 1 : a / b;
}

Integer wrapping_mul(Integer a, Integer b) {
  return Integer{static_cast<uint64_t>(a) * static_cast<uint64_t>(b)};
}

Integer integer_pow(Integer base, Integer exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  Integer result = 1;
  for (Integer rest = exponent < 0 ? -exponent : exponent; rest != 0; rest >>= 1) {
    if ((rest & 1) != 0) result = wrapping_mul(result, base);
    base = wrapping_mul(base, base);
  }
  return result;
}

// Right in its low `width` bits.
Integer integer_op(Op op, int width, Integer a, Integer b) {
  const int shift = b >= 0 && b < width ? static_cast<int>(b) : width;
  // clang-format off
  switch (op) {
    case Op::neg: return -a;
    case Op::abs: return a < 0 ? -a : a;
    case Op::bit_not: return ~a;
    case Op::add: return a + b;
    case Op::sub: return a - b;
    case Op::mul: return wrapping_mul(a, b);
    case Op::floor_div: return integer_floor_div(a, b);
    case Op::mod: return b == 0 ? 0 : a - integer_floor_div(a, b) * b;
    case Op::pow: return integer_pow(a, b);
    case Op::maximum: return std::max(a, b);
    case Op::minimum: return std::min(a, b);
    case Op::bit_and: return a & b;
    case Op::bit_or: return a | b;
    case Op::bit_xor: return a ^ b;
    case Op::shift_left: return a << shift;
    case Op::shift_right: return a >> shift;
    default: ir::fail("not an op on integers");
  }
  // clang-format on
}

template <class Number>
bool compare(Op op, Number a, Number b) {
  if (op == Op::less) return a < b;
  if (op == Op::less_equal) return a <= b;
  return (a == b) == (op == Op::equal);
}

Literal compute_float(Op op, DType dtype, double a, double b, double c) {
  if (is_approximate(op, dtype))
    return Literal::from_double(round_to(dtype, compute_wide(op, dtype, a, b)), dtype);
  if (dtype == DType::f64) return Literal::from_double(float_op(op, a, b, c), dtype);
  return Literal::from_double(
      float_op(op, static_cast<float>(a), static_cast<float>(b), static_cast<float>(c)), dtype);
}

}  // namespace

Literal compute(Op op, DType result, std::span<const Literal> operands) {
  const Literal a = operands.front();
  const Literal b = operands.size() > 1 ? operands[1] : a;
  const Literal c = operands.back();
  if (op == Op::cast) return a.cast(result);
  if (op == Op::bitcast) return {result, a.bits};
  if (op == Op::philox) return {result, ir::philox(a.bits, b.bits, c.bits)};
  if (op == Op::select) return a.bits != 0 ? b : c;
  if (ir::info(op).typing == ir::Typing::compare) {
    const bool holds =
        ir::is_float(a.dtype) ? compare(op, a.to_double(), b.to_double()) : compare(op, widen(a), widen(b));
    return {result, holds ? 1U : 0U};
  }
  if (ir::is_float(result)) return compute_float(op, result, a.to_double(), b.to_double(), c.to_double());
  const int width = result == DType::boolean ? 1 : ir::bit_size(result);
  return {result,
          static_cast<uint64_t>(integer_op(op, width, widen(a), widen(b))) & (~uint64_t{0} >> (64 - width))};
}

long double compute_wide(Op op, DType dtype, double x, double y) {
  return dtype == DType::f64 ? library_function<long double>(op, x, y) : library_function<double>(op, x, y);
}

double round_to(DType dtype, long double value) {
  if (dtype == DType::f32) return static_cast<float>(value);
  return Literal::from_double(static_cast<double>(value), dtype).to_double();
}

}  // namespace plait::runtime::interpreter
