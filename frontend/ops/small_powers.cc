#include "frontend/ops/small_powers.h"

#include <cmath>
#include <limits>

#include "frontend/gradients/backward.h"
#include "frontend/gradients/named_rule.h"
#include "frontend/ops/promotion.h"
#include "ir/float_environment.h"

namespace plait::detail {
namespace {

using ir::Op;

// Between these, the roundings add up to no more than pow's 4 ULP. A square doubles the error of its operand,
// so the next exponents on either side would break that. For a complex base, multiplying is the more accurate
// way up to far higher powers.
constexpr double kLowestWhole = -3;
constexpr double kHighestWhole = 6;
constexpr double kLowestHalf = -1.5;
constexpr double kHighestHalf = 2.5;
constexpr double kHighestComplex = 100;

bool is_whole(double value) { return value == std::trunc(value); }

bool is_small_half(double value) {
  return value >= kLowestHalf && value <= kHighestHalf && !is_whole(value) && is_whole(2 * value);
}

// Every factor on the way is nearer to 1 than the result, so it overflows or vanishes only if that does.
Term multiplied_out(const Term& x, int exponent) {
  if (exponent < 0) return multiplied_out(1 / x, -exponent);
  if (exponent == 1) return x;
  const Term root = multiplied_out(x, exponent / 2);
  return exponent % 2 == 0 ? root * root : root * root * x;
}

Term by_square_root(const Term& x, double exponent) {
  if (exponent == -0.5) return x.apply(Op::rsqrt);
  if (exponent < 0) return by_square_root(1 / x, -exponent);
  const Term root = x.apply(Op::sqrt);
  return exponent < 1 ? root : multiplied_out(x, static_cast<int>(exponent)) * root;
}

Term half_power(const Term& x, double exponent) {
  // Unlike a square root, pow drops the sign of -0 and of -infinity.
  const Term is_lowest = x == x.constant(-std::numeric_limits<double>::infinity());
  const Term base = where(is_lowest | (x == x.constant(0)), abs(x), x);
  Term result = by_square_root(base, exponent);
  note_rule(kHalfPowerRule, {&x.tensor()}, result.tensor(), {exponent});
  return result;
}

// The derivatives of the factors would give 0 * infinity at 0.
void half_power_rule(Backward& backward, RuleArguments arguments) {
  const Term x = backward.input();
  const double exponent = arguments[0], lower = exponent - 1;
  const Term power = is_small_half(lower) ? half_power(x, lower) : x.apply(Op::pow, x.constant(lower));
  backward.add(0, backward.cotangent() * (power * exponent));
}

}  // namespace

const NamedRule kHalfPowerRule{
    "half_power", half_power_rule, [](const TapeEntry& entry, RuleArguments arguments) {
      return arguments.size() == 1 && is_small_half(arguments[0]) && fits_unary(entry, {});
    }};

std::optional<double> small_exponent(const Operand& exponent, DType dtype) {
  if (exponent.tensor() != nullptr || OperandAccess::named(exponent) || dtype == boolean ||
      kind_of(exponent) == NumberKind::complex)
    return std::nullopt;
  const ir::DefaultFloatEnvironment environment;
  const double value = OperandAccess::number(exponent).to_double();
  if (is_float(dtype) && is_small_half(value)) return value;
  const bool is_small = is_complex(dtype)
                            ? std::abs(value) <= kHighestComplex
                            : value >= (is_float(dtype) ? kLowestWhole : 0) && value <= kHighestWhole;
  return is_whole(value) && is_small ? std::optional(value) : std::nullopt;
}

Term small_power(const Term& x, double exponent) {
  if (exponent == 0) return x.constant(1, x.shape());
  if (exponent == 1) return x.copy();
  const Term wide = x.cast(ir::is_narrow_float(to_ir(x.dtype())) ? f32 : x.dtype());
  return (is_whole(exponent) ? multiplied_out(wide, static_cast<int>(exponent)) : half_power(wide, exponent))
      .cast(x.dtype());
}

}  // namespace plait::detail
