#include "frontend/function/folded_value.h"

#include <bit>
#include <cmath>
#include <numeric>

#include "frontend/errors.h"
#include "frontend/tracing.h"
#include "ir/algebra/bounds.h"

namespace plait::detail {
namespace {

using ir::Op;
using Folded = std::optional<FoldedValue>;

// A float with a longer fraction, such as 0.1f, is rounded in almost any product.
constexpr int64_t kMaxDenominator = 1 << 10;
constexpr int64_t kMaxFactor = 1 << 10;

// A quotient by anything but a power of two has been rounded. That never carries it across a whole number, so
// it can still be rounded to one, but it can take part in no further arithmetic.
bool is_exact(const FoldedValue& x) { return std::has_single_bit(static_cast<uint64_t>(x.denominator)); }

constexpr int kMaxCases = 256;

// Whether its products with others like it cannot overflow.
bool has_small_numbers(const ir::Expr& expr) {
  const auto fits = [](int64_t number) { return number > -(1 << 30) && number < (1 << 30); };
  return fits(expr.constant_term()) && std::ranges::all_of(expr.terms(), fits, &ir::Term::coefficient);
}

// Takes apart a minimum or a maximum that is a term by itself. For min(a, b) + c both a + c and b + c must be
// at least 0, and for max(a, b) + c either will do. The first kind goes first, as it loses nothing.
bool proves_by_cases(const ir::Expr& expr, int& budget) {
  if (--budget < 0) return false;
  int64_t common = 0;
  for (const ir::Term& term : expr.terms())
    common = term.coefficient == INT64_MIN ? 1 : std::gcd(common, term.coefficient);
  if (common > 1) return proves_by_cases(ir::Bounds().simplify(floor_div(expr, common)), budget);
  if ((Trace::current() != nullptr && Trace::current()->has_required(expr)) || is_always_nonnegative(expr))
    return true;
  for (const bool needs_both : {true, false}) {
    for (const ir::Term& term : expr.terms()) {
      const ir::Atom& atom = term.factors.front();
      const bool is_min = atom.kind == ir::Atom::Kind::min;
      if (term.factors.size() != 1 || (!is_min && atom.kind != ir::Atom::Kind::max) ||
          (is_min == (term.coefficient > 0)) != needs_both)
        continue;
      const auto holds_with = [&](const ir::Expr& side) {
        return proves_by_cases(expr - ir::Expr(term) + side * term.coefficient, budget);
      };
      return needs_both ? holds_with(atom.left()) && holds_with(atom.right())
                        : holds_with(atom.left()) || holds_with(atom.right());
    }
  }
  // d * (x / d) lies from x - d + 1 to x, and the expression is a whole number.
  for (const ir::Term& term : expr.terms()) {
    const ir::Atom& atom = term.factors.front();
    if (term.factors.size() != 1 || atom.kind != ir::Atom::Kind::floor_div) continue;
    const int64_t d = atom.right().as_constant().value_or(0);
    const ir::Expr rest = expr - ir::Expr(term);
    if (d < 1 || !has_small_numbers(d) || !has_small_numbers(expr) || !has_small_numbers(atom.left()))
      continue;
    return proves_by_cases(
        rest * d + (term.coefficient > 0 ? atom.left() - (d - 1) : atom.left()) * term.coefficient + (d - 1),
        budget);
  }
  return false;
}

// 1 if the extent is at least 0, and else 0.
Extent step(Extent x) {
  if (is_known_nonnegative(x)) return 1;
  return is_known_nonnegative(-1 - x) ? 0 : min(max(x + 1, 0), 1);
}
Extent is_zero(Extent x) { return step(x) + step(-x) - 1; }

Extent larger(Extent a, Extent b) {
  if (is_known_nonnegative(a - b)) return a;
  return is_known_nonnegative(b - a) ? b : max(a, b);
}
Extent smaller(Extent a, Extent b) {
  if (is_known_nonnegative(a - b)) return b;
  return is_known_nonnegative(b - a) ? a : min(a, b);
}

// a / divisor, with each (-x) / d in it turned into -((x + d - 1) / d). Then the usual ways to round a size
// up to a multiple all give one formula, which is plainly that multiple.
Extent floored(Extent a, Extent divisor) {
  const Extent plain = a / divisor;
  if (plain.is_number()) return plain;
  const ir::Expr quotient = expression_of(plain);
  Extent result = plain;
  for (const ir::Term& term : quotient.terms()) {
    const ir::Atom& atom = term.factors.front();
    const auto is_negative = [](const ir::Term& each) { return each.coefficient < 0; };
    if (term.factors.size() != 1 || atom.kind != ir::Atom::Kind::floor_div || !atom.right().is_constant() ||
        atom.right().constant_term() < 1 || !std::ranges::all_of(atom.left().terms(), is_negative))
      continue;
    const Extent d = extent_of(atom.right());
    result = result - extent_of(ir::Expr(term)) - (d - 1 - extent_of(atom.left())) / d * term.coefficient;
  }
  return result;
}

Extent truncated(Extent numerator, int64_t denominator) {
  if (denominator == 1 || is_known_nonnegative(numerator)) return numerator / denominator;
  return max(numerator, 0) / denominator - max(-numerator, 0) / denominator;
}

// Adds the conditions under which the dtype holds the value.
Folded fitted(FoldedValue x, ir::DType dtype) {
  const int64_t common = x.numerator.is_number() ? std::gcd(x.numerator.value(), x.denominator) : 1;
  x = {x.numerator / common, x.denominator / common, std::move(x.conditions)};
  if (dtype == ir::DType::i64 || dtype == ir::DType::boolean) return x;
  if (x.denominator > kMaxDenominator || ir::is_complex(dtype) || ir::is_narrow_float(dtype)) return none;
  int64_t highest = int64_t{1} << (dtype == ir::DType::f32 ? 23 : 52);
  int64_t lowest = -highest;
  if (!ir::is_float(dtype)) {
    highest = dtype == ir::DType::u64 ? ir::kMaxMagnitude : ir::Literal::highest(dtype).to_int();
    lowest = ir::Literal::lowest(dtype).to_int();
  }
  for (const Extent room : {highest - x.numerator, x.numerator - lowest}) {
    if (room.is_number() && room.value() < 0) return none;
    if (!is_known_nonnegative(room) &&
        std::ranges::none_of(x.conditions, [&](Extent each) { return same(each, room); }))
      x.conditions.push_back(room);
  }
  return x;
}

Folded unary(Op op, ir::DType dtype, const FoldedValue& x) {
  const auto& [n, d, conditions] = x;
  switch (op) {
    case Op::cast:
      if (dtype == ir::DType::boolean) return FoldedValue{1 - is_zero(n)};
      return ir::is_float(dtype) ? FoldedValue{n, d} : FoldedValue{truncated(n, d)};
    case Op::trunc:
      return FoldedValue{truncated(n, d)};
    case Op::floor:
      return FoldedValue{floored(n, d)};
    case Op::ceil:
      return FoldedValue{(n + (d - 1)) / d};
    case Op::neg:
      return FoldedValue{-n, d};
    case Op::abs:
      return FoldedValue{larger(n, -n), d};
    case Op::bit_not:
      return dtype == ir::DType::boolean ? Folded(FoldedValue{1 - n}) : none;
    case Op::barrier:
    case Op::stop_gradient:
      return FoldedValue{n, d};
    default:
      return none;
  }
}

// Of two numerators with one denominator.
Folded divided(Op op, Extent a, Extent b, int64_t denominator) {
  if (b.is_number() && b.value() == 0) return none;
  if (op == Op::div) return b.is_number() && b.value() > 0 ? Folded(FoldedValue{a, b.value()}) : none;
  if (!b.is_number() && !is_known_nonnegative(b)) return none;
  // An integer that is divided by 0 gives 0.
  const Extent divisor = b.is_number() ? b : larger(b, 1);
  const Extent is_defined = b.is_number() ? 1 : smaller(b, 1);
  if (op == Op::floor_div) return FoldedValue{floored(a, divisor) * is_defined};
  return FoldedValue{(a - floored(a, divisor) * divisor) * is_defined, denominator};
}

Folded binary(Op op, ir::DType dtype, const FoldedValue& x, const FoldedValue& y) {
  if (!is_exact(x) || !is_exact(y)) return none;
  const bool is_boolean = dtype == ir::DType::boolean;
  const int64_t d = std::max(x.denominator, y.denominator);
  const Extent a = x.numerator * (d / x.denominator);
  const Extent b = y.numerator * (d / y.denominator);
  switch (op) {
    case Op::add:
      return FoldedValue{a + b, d};
    case Op::sub:
      return FoldedValue{a - b, d};
    case Op::mul: {
      const auto is_long = [](Extent each) {
        return each.is_number() && std::abs(each.value()) > kMaxFactor;
      };
      if (ir::is_float(dtype) && !are_numbers(a, b) && (is_long(x.numerator) || is_long(y.numerator)))
        return none;
      return FoldedValue{x.numerator * y.numerator, x.denominator * y.denominator};
    }
    case Op::div:
      return divided(op, a, b, d);
    case Op::floor_div:
    case Op::mod:
      return ir::is_float(dtype) && !b.is_number() ? none : divided(op, a, b, d);
    case Op::maximum:
      return FoldedValue{larger(a, b), d};
    case Op::minimum:
      return FoldedValue{smaller(a, b), d};
    case Op::bit_or:
      return is_boolean ? Folded(FoldedValue{larger(a, b)}) : none;
    case Op::bit_and:
      return is_boolean ? Folded(FoldedValue{a * b}) : none;
    case Op::bit_xor:
      return is_boolean ? Folded(FoldedValue{a + b - 2 * a * b}) : none;
    case Op::equal:
      return FoldedValue{is_zero(a - b)};
    case Op::not_equal:
      return FoldedValue{1 - is_zero(a - b)};
    case Op::less:
      return FoldedValue{step(b - a - 1)};
    case Op::less_equal:
      return FoldedValue{step(b - a)};
    default:
      return none;
  }
}

Folded selected(const FoldedValue& condition, const FoldedValue& a, const FoldedValue& b) {
  if (a.denominator != b.denominator) return none;
  return FoldedValue{b.numerator + condition.numerator * (a.numerator - b.numerator), a.denominator};
}

}  // namespace

bool is_known_nonnegative(Extent extent) {
  if (extent.is_number()) return extent.value() >= 0;
  int budget = kMaxCases;
  return proves_by_cases(expression_of(extent), budget);
}

Folded fold_literal(ir::Literal literal) {
  if (ir::is_complex(literal.dtype)) return none;
  if (!ir::is_float(literal.dtype)) {
    const int64_t value = literal.to_int();
    if (is_name(value) || (literal.dtype == ir::DType::u64 && value < 0)) return none;
    return FoldedValue{value};
  }
  const double scaled = literal.to_double() * kMaxDenominator;
  if (!(std::abs(scaled) < 0x1p52) || scaled != std::trunc(scaled)) return none;
  return fitted({static_cast<int64_t>(scaled), kMaxDenominator}, literal.dtype);
}

Folded fold_op(Op op, ir::DType dtype, std::span<const FoldedValue> operands) try {
  Folded result;
  if (operands.size() == 1) result = unary(op, dtype, operands[0]);
  if (operands.size() == 2) result = binary(op, dtype, operands[0], operands[1]);
  if (op == Op::select) result = selected(operands[0], operands[1], operands[2]);
  if (!result) return none;
  for (const FoldedValue& operand : operands) {
    for (const Extent condition : operand.conditions) {
      if (std::ranges::none_of(result->conditions, [&](Extent each) { return same(each, condition); }))
        result->conditions.push_back(condition);
    }
  }
  return fitted(*std::move(result), dtype);
} catch (const ShapeError&) {
  return none;  // The formula overflowed, where a tensor would wrap around, or it grew too long.
}

}  // namespace plait::detail
