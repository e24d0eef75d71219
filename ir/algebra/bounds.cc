#include "ir/algebra/bounds.h"

#include <algorithm>
#include <numeric>

namespace plait::ir {

// An expression as unit * high + low.
struct Bounds::Digits {
  Expr unit;
  Expr high;
  Expr low;
};

namespace {

using Kind = Atom::Kind;

std::optional<Term> as_term(const Expr& expr) {
  if (expr.is_constant()) return Term{expr.constant_term(), {}};
  if (expr.constant_term() == 0 && expr.terms().size() == 1) return expr.terms()[0];
  return std::nullopt;
}

const Atom* lone_atom(const Term& term, Kind kind) {
  return term.factors.size() == 1 && term.factors[0].kind == kind ? term.factors.data() : nullptr;
}

// The atom of an expression that is that atom plus a constant.
const Atom* shifted_atom(const Expr& expr, Kind kind) {
  return expr.terms().size() == 1 && expr.terms()[0].coefficient == 1 ? lone_atom(expr.terms()[0], kind)
                                                                      : nullptr;
}

std::optional<Term> divide_exactly(Term term, const Term& divisor) {
  if (term.coefficient % divisor.coefficient != 0) return std::nullopt;
  term.coefficient /= divisor.coefficient;
  for (const Atom& factor : divisor.factors) {
    auto* const found = std::ranges::find(term.factors, factor);
    if (found == term.factors.end()) return std::nullopt;
    term.factors.erase(found);
  }
  return term;
}

std::optional<Expr> divide_exactly(const Expr& a, const Expr& divisor) {
  if (a == divisor) return Expr(1);
  const std::optional<Term> top = as_term(a);
  const std::optional<Term> bottom = as_term(divisor);
  const std::optional<Term> quotient = top && bottom ? divide_exactly(*top, *bottom) : std::nullopt;
  return quotient ? std::optional(Expr(*quotient)) : std::nullopt;
}

Expr common_factor(const Term& a, Term b) {
  Term common{std::gcd(a.coefficient, b.coefficient), {}};
  for (const Atom& factor : a.factors) {
    if (auto* const found = std::ranges::find(b.factors, factor); found != b.factors.end()) {
      common.factors.push_back(factor);
      b.factors.erase(found);
    }
  }
  return Expr(common);
}

// {q, r} with a = q * divisor + r, where q takes every term that shows the divisor as a factor.
std::pair<Expr, Expr> pull_multiples(const Expr& a, const Expr& divisor) {
  const std::optional<Term> unit = as_term(divisor);
  if (!unit) return {0, a};
  std::vector<Term> multiples;
  std::vector<Term> rest;
  for (const Term& term : a.terms()) {
    const std::optional<Term> quotient = divide_exactly(term, *unit);
    (quotient ? multiples : rest).push_back(quotient.value_or(term));
  }
  const int64_t whole = divisor.is_constant() ? floor_div(a.constant_term(), divisor).constant_term() : 0;
  return {Expr::sum(std::move(multiples), whole),
          Expr::sum(std::move(rest), a.constant_term() - whole * unit->coefficient)};
}

// Whether an expression of sizes is non-negative by its form alone.
bool is_plainly_nonnegative(const Expr& expr) {
  const auto is_nonnegative = [](const Atom& atom) {
    if (atom.is_leaf() || atom.kind == Kind::mod) return true;
    const bool left = is_plainly_nonnegative(atom.left());
    if (atom.kind == Kind::floor_div) return left;
    const bool right = is_plainly_nonnegative(atom.right());
    return atom.kind == Kind::min ? left && right : left || right;
  };
  return expr.constant_term() >= 0 && std::ranges::all_of(expr.terms(), [&](const Term& term) {
           return term.coefficient > 0 && std::ranges::all_of(term.factors, is_nonnegative);
         });
}

}  // namespace

// The rules are, for positive constants c and d:
//   c * i + rest >= 0        ->  i + rest / c >= 0,  and likewise for -i
//   rest + (i + k) / d >= 0  ->  d * rest + i + k >= 0
//   rest - (i + k) / d >= 0  ->  d * rest + d - 1 - i - k >= 0
std::optional<Expr> with_unit_stride(const Expr& condition, int variable) {
  if (const std::optional<Expr> coefficient = condition.coefficient(variable)) {
    const int64_t step = coefficient->as_constant().value_or(0);
    if (step == 0) return std::nullopt;
    if (std::abs(step) == 1) return condition;
    return step / std::abs(step) * Expr::variable(variable) +
           floor_div(condition.substitute(variable, 0), std::abs(step));
  }
  for (const Term& term : condition.terms()) {
    const Atom& atom = term.factors[0];
    const Expr rest = condition - Expr(term);
    if (atom.kind != Atom::Kind::floor_div || term.factors.size() > 1 ||
        rest.variables().contains(variable) || atom.right().as_constant().value_or(0) <= 0)
      continue;
    const Expr whole = std::abs(term.coefficient) == 1 ? rest : floor_div(rest, std::abs(term.coefficient));
    return with_unit_stride(term.coefficient > 0 ? atom.right() * whole + atom.left()
                                                 : atom.right() * (whole + 1) - 1 - atom.left(),
                            variable);
  }
  return std::nullopt;
}

bool is_multiple_of(const Expr& expr, int64_t factor) {
  const auto chooses_a_multiple = [&](const Atom& atom) {
    return (atom.kind == Kind::min || atom.kind == Kind::max) && is_multiple_of(atom.left(), factor) &&
           is_multiple_of(atom.right(), factor);
  };
  return expr.constant_term() % factor == 0 && std::ranges::all_of(expr.terms(), [&](const Term& term) {
           return term.coefficient % factor == 0 || std::ranges::any_of(term.factors, chooses_a_multiple);
         });
}

Bounds::Bounds(std::span<const Expr> extents, SizeOracle* sizes) : sizes_(sizes) {
  for (size_t variable = 0; variable < extents.size(); ++variable) {
    set_range(static_cast<int>(variable), 0, extents[variable]);
  }
}

void Bounds::set_range(int variable, const Expr& begin, const Expr& end) {
  if (std::ssize(ranges_) <= variable) ranges_.resize(variable + 1);
  const std::optional<Interval> first = interval(begin);
  const std::optional<Interval> last = interval(end - 1);
  ranges_[variable] = first && last ? std::optional(Interval{first->low, last->high}) : std::nullopt;
}

bool Bounds::is_nonnegative_size(const Expr& expr) const {
  return is_plainly_nonnegative(expr) || (sizes_ != nullptr && sizes_->assume_nonnegative(expr));
}

std::optional<Interval> Bounds::interval(const Atom& atom) const {
  if (atom.variables().empty()) return Interval{Expr(atom), Expr(atom)};
  if (atom.kind == Kind::variable) return atom.id < std::ssize(ranges_) ? ranges_[atom.id] : std::nullopt;
  if (atom.kind == Kind::mod) return Interval{0, atom.right() - 1};
  const std::optional<Interval> left = interval(atom.left());
  const std::optional<Interval> right = interval(atom.right());
  if (!left || !right) return std::nullopt;
  // What remains rises with each operand that has variables.
  return Interval{apply(atom.kind, left->low, right->low), apply(atom.kind, left->high, right->high)};
}

std::optional<Interval> Bounds::interval(const Term& term) const {
  Interval total{1, 1};
  for (const Atom& atom : term.factors) {
    const std::optional<Interval> factor = interval(atom);
    if (!factor) return std::nullopt;
    // A product of ends is an end of the product if one factor is a fixed positive, or if none is negative.
    const bool scales = total.low == total.high && is_nonnegative_size(total.low);
    if (!scales && !(is_nonnegative_size(total.low) && is_nonnegative_size(factor->low))) return std::nullopt;
    total = {total.low * factor->low, total.high * factor->high};
  }
  if (term.coefficient < 0) std::swap(total.low, total.high);
  return Interval{total.low * term.coefficient, total.high * term.coefficient};
}

std::optional<Interval> Bounds::interval(const Expr& expr) const {
  if (expr.variables().empty()) return Interval{expr, expr};
  Interval total{expr.constant_term(), expr.constant_term()};
  for (const Term& term : expr.terms()) {
    const std::optional<Interval> part = interval(term);
    if (!part) return std::nullopt;
    total = {total.low + part->low, total.high + part->high};
  }
  return total;
}

bool Bounds::proves_nonnegative(const Expr& expr) const {
  const std::optional<Interval> range = interval(expr);
  return range && is_nonnegative_size(range->low);
}

// a / divisor, if that is the same number everywhere.
std::optional<Expr> Bounds::fixed_quotient(const Expr& a, const Expr& divisor) const {
  const std::optional<Interval> range = interval(a);
  if (!range) return std::nullopt;
  const auto is_quotient = [&](const Expr& quotient) {
    return is_nonnegative_size(range->low - quotient * divisor) &&
           is_nonnegative_size((quotient + 1) * divisor - 1 - range->high);
  };
  if (range->low.is_constant() && divisor.is_constant()) {
    const Expr quotient = floor_div(range->low, divisor);
    return is_quotient(quotient) ? std::optional(quotient) : std::nullopt;
  }
  // A launch can divide sizes, so a guard that pins their quotient would only cost plans.
  if (a.variables().empty() && !a.is_constant()) return std::nullopt;
  for (const int64_t quotient : {0, -1}) {
    if (is_quotient(quotient)) return Expr(quotient);
  }
  return std::nullopt;
}

// Digits with 0 <= low < unit, for a unit above 1 that divides the divisor.
std::optional<Bounds::Digits> Bounds::split_digits(const Expr& a, const Expr& divisor) const {
  const std::optional<Term> whole = as_term(divisor);
  if (!whole) return std::nullopt;
  for (const Term& term : a.terms()) {
    const Expr unit = common_factor(*whole, term);
    if (unit == 1) continue;
    const auto [high, low] = pull_multiples(a, unit);
    if (const std::optional<Expr> carry = fixed_quotient(low, unit)) {
      return Digits{unit, high + *carry, low - *carry * unit};
    }
  }
  return std::nullopt;
}

Expr Bounds::divide(const Expr& a, const Expr& divisor) const {
  // (q*d + r) / d  ->  q + r/d.
  const auto [whole, rest] = pull_multiples(a, divisor);
  if (const std::optional<Expr> quotient = fixed_quotient(rest, divisor)) return whole + *quotient;
  // (x/m + c) / d  ->  (x + c*m) / (m*d).
  if (const Atom* inner = shifted_atom(rest, Kind::floor_div)) {
    return whole + divide(inner->left() + rest.constant_term() * inner->right(), inner->right() * divisor);
  }
  // (x % (m*d)) / d  ->  (x/d) % m.
  if (const Atom* inner = shifted_atom(rest, Kind::mod); inner != nullptr && rest.constant_term() == 0) {
    if (const std::optional<Expr> count = divide_exactly(inner->right(), divisor)) {
      return whole + remainder(divide(inner->left(), divisor), *count);
    }
  }
  // (u*h + l) / (u*m)  ->  h / m,  given 0 <= l < u.
  if (const std::optional<Digits> digits = split_digits(rest, divisor)) {
    return whole + divide(digits->high, pull_multiples(divisor, digits->unit).first);
  }
  return whole + floor_div(rest, divisor);
}

Expr Bounds::remainder(const Expr& a, const Expr& divisor) const {
  // (q*d + r) % d  ->  r % d.
  const Expr rest = pull_multiples(a, divisor).second;
  if (const std::optional<Expr> quotient = fixed_quotient(rest, divisor)) return rest - *quotient * divisor;
  // (y +- x % (m*d)) % d  ->  (y +- x) % d. It holds for any factor of x, but factors would compound.
  for (const Term& term : rest.terms()) {
    if (const Atom* inner = lone_atom(term, Kind::mod);
        inner != nullptr && std::abs(term.coefficient) == 1 && divide_exactly(inner->right(), divisor)) {
      return remainder(rest - Expr(term) + inner->left() * term.coefficient, divisor);
    }
  }
  // (u*h + l) % (u*m)  ->  u * (h % m) + l,  given 0 <= l < u.
  if (const std::optional<Digits> digits = split_digits(rest, divisor)) {
    return digits->unit * remainder(digits->high, pull_multiples(divisor, digits->unit).first) + digits->low;
  }
  return mod(rest, divisor);
}

Expr Bounds::choose(Kind min_or_max, const Expr& a, const Expr& b) const {
  if (!a.variables().empty() || !b.variables().empty()) {
    if (proves_nonnegative(b - a)) return min_or_max == Kind::min ? a : b;
    if (proves_nonnegative(a - b)) return min_or_max == Kind::min ? b : a;
  }
  return apply(min_or_max, a, b);
}

// x % d  ->  x - d * (x/d),  wherever the quotient cancels. It undoes the digits of a reshape. A quotient
// that stayed would leave large terms with a small difference, and composing those multiplies them until they
// wrap.
Expr Bounds::recombine(Expr expr) const {
  const auto improve = [&]() -> std::optional<Expr> {
    for (const Term& term : expr.terms()) {
      for (const Atom& atom : term.factors) {
        if (atom.kind != Kind::mod) continue;
        const Expr scale = pull_multiples(Expr(term), Expr(atom)).first;
        const Expr others = expr - Expr(term);
        const Expr cancelled = others - scale * atom.right() * divide(atom.left(), atom.right());
        if (cancelled.complexity() >= others.complexity()) continue;
        Expr expanded = cancelled + scale * atom.left();
        if (expanded.complexity() < expr.complexity()) return expanded;
      }
    }
    return std::nullopt;
  };
  while (std::optional<Expr> better = improve()) expr = *std::move(better);
  return expr;
}

Expr Bounds::rebuild(const Expr& expr, const std::span<const Expr>* values) const {
  const auto rebuild_atom = [&](const Atom& atom) -> Expr {
    if (atom.kind == Kind::variable && values != nullptr) return (*values)[atom.id];
    if (atom.kind == Kind::variable) {
      const std::optional<Interval> range = interval(atom);
      if (range && range->low == range->high) return range->low;
    }
    if (atom.is_leaf()) return Expr(atom);
    const Expr left = rebuild(atom.left(), values);
    const Expr right = rebuild(atom.right(), values);
    if (atom.kind == Kind::floor_div) return divide(left, right);
    return atom.kind == Kind::mod ? remainder(left, right) : choose(atom.kind, left, right);
  };

  if (expr.is_constant()) return expr;
  if (expr.as_variable()) return rebuild_atom(expr.terms()[0].factors[0]);
  int64_t constant = expr.constant_term();
  std::vector<Term> terms;
  for (const Term& term : expr.terms()) {
    Expr value = 1;
    for (const Atom& atom : term.factors) value = value * rebuild_atom(atom);
    value = value * term.coefficient + constant;
    constant = value.constant_term();
    terms.insert(terms.end(), value.terms().begin(), value.terms().end());
  }
  return recombine(Expr::sum(std::move(terms), constant));
}

Expr Bounds::simplify(const Expr& expr) const { return rebuild(expr, nullptr); }

Expr Bounds::substitute(const Expr& expr, std::span<const Expr> values) const {
  return rebuild(expr, &values);
}

// u*h + l >= 0  ->  h >= 0,  given 0 <= l < u. It takes the lane out of a condition that no vector straddles.
Expr Bounds::tighten(const Expr& condition) const {
  for (const Term& term : condition.terms()) {
    const int64_t unit = std::abs(term.coefficient);
    if (unit == 1) continue;
    const auto [high, low] = pull_multiples(condition, unit);
    if (const std::optional<Expr> carry = fixed_quotient(low, unit)) return tighten(high + *carry);
  }
  return condition;
}

Conditions Bounds::simplify(const Conditions& conditions) const {
  Conditions needed;
  for (const Expr& original : conditions) {
    const Expr condition = simplify(original);
    if (proves_nonnegative(condition)) continue;
    if (proves_nonnegative(-condition - 1)) return never();
    const Expr tight = tighten(condition);
    // Of two that differ by a constant, the smaller implies the other.
    const auto alike = std::ranges::find_if(needed, [&](const Expr& other) {
      return other - other.constant_term() == tight - tight.constant_term();
    });
    if (alike == needed.end()) {
      needed.push_back(tight);
    } else if (tight.constant_term() < alike->constant_term()) {
      *alike = tight;
    }
  }
  return needed;
}

}  // namespace plait::ir
