#include "ir/algebra/counters.h"

#include <algorithm>
#include <ranges>

#include "ir/algebra/bounds.h"

namespace plait::ir {
namespace {

// There are iterations, so a count of max(n, 0) is n.
Expr last_value_of(const Counter& counter) {
  const Expr& count = counter.count;
  if (count.constant_term() == 0 && count.terms().size() == 1) {
    const Term& term = count.terms().front();
    const Atom& atom = term.factors.front();
    if (term.coefficient == 1 && term.factors.size() == 1 && atom.kind == Atom::Kind::max) {
      if (atom.right() == 0) return atom.left() - 1;
      if (atom.left() == 0) return atom.right() - 1;
    }
  }
  return count - 1;
}

Interval multiply_intervals(const Interval& a, const Interval& b) {
  if (Bounds().proves_nonnegative(a.low) && Bounds().proves_nonnegative(b.low))
    return {a.low * b.low, a.high * b.high};
  const Expr corners[] = {a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high};
  return {min(min(corners[0], corners[1]), min(corners[2], corners[3])),
          max(max(corners[0], corners[1]), max(corners[2], corners[3]))};
}

Interval range_over(const Expr& expr, const Counter& counter);

Interval range_over(const Atom& atom, const Counter& counter) {
  if (!mentions_size(Expr(atom), counter.size)) return {Expr(atom), Expr(atom)};
  if (atom.is_leaf()) return {0, last_value_of(counter)};
  const Interval left = range_over(atom.left(), counter);
  const Interval right = range_over(atom.right(), counter);
  if (atom.kind == Atom::Kind::mod) return {0, max(right.high, 1) - 1};
  if (atom.kind == Atom::Kind::floor_div && mentions_size(atom.right(), counter.size))
    return {min(left.low, 0), max(left.high, 0)};
  return {Bounds().simplify(apply(atom.kind, left.low, right.low)),
          Bounds().simplify(apply(atom.kind, left.high, right.high))};
}

Interval range_over(const Expr& expr, const Counter& counter) {
  Interval total{expr.constant_term(), expr.constant_term()};
  for (const Term& term : expr.terms()) {
    Interval range{Expr(term), Expr(term)};
    if (mentions_size(range.low, counter.size)) {
      range = range_over(term.factors.front(), counter);
      for (const Atom& atom : std::span(term.factors).subspan(1))
        range = multiply_intervals(range, range_over(atom, counter));
      range = {range.low * term.coefficient, range.high * term.coefficient};
      if (term.coefficient < 0) std::swap(range.low, range.high);
    }
    total = {total.low + range.low, total.high + range.high};
  }
  return total;
}

// Ranges forget that the two sides of min(t, 3) - t move together. So this takes the two cases of a minimum
// or a maximum apart, up to so many times over.
constexpr int kMaxCaseSplits = 3;

Expr lowest_over(const Expr& expr, const Counter& counter, int splits_left) {
  const auto is_choice = [&](const Term& term) {
    const Atom::Kind kind = term.factors.front().kind;
    return term.factors.size() == 1 && (kind == Atom::Kind::min || kind == Atom::Kind::max) &&
           mentions_size(Expr(term), counter.size) && mentions_size(expr - Expr(term), counter.size);
  };
  const auto choice = std::ranges::find_if(expr.terms(), is_choice);
  if (splits_left == 0 || choice == expr.terms().end()) return range_over(expr, counter).low;
  const Atom& atom = choice->factors.front();
  const Expr rest = expr - Expr(*choice);
  const Expr left = lowest_over(rest + atom.left() * choice->coefficient, counter, splits_left - 1);
  const Expr right = lowest_over(rest + atom.right() * choice->coefficient, counter, splits_left - 1);
  const bool takes_the_lower = (atom.kind == Atom::Kind::min) == (choice->coefficient > 0);
  return Bounds().simplify(takes_the_lower ? min(left, right) : max(left, right));
}

}  // namespace

bool mentions_size(const Expr& expr, int size) {
  return std::ranges::any_of(expr.terms(), [size](const Term& term) {
    return std::ranges::any_of(term.factors, [size](const Atom& atom) {
      if (atom.is_leaf()) return atom.kind == Atom::Kind::size && atom.id == size;
      return mentions_size(atom.left(), size) || mentions_size(atom.right(), size);
    });
  });
}

VariableSet counters_in(const Expr& expr) {
  VariableSet found;
  for (const Term& term : expr.terms()) {
    for (const Atom& atom : term.factors) {
      if (!atom.is_leaf()) found |= counters_in(atom.left()) | counters_in(atom.right());
      if (atom.kind == Atom::Kind::size && atom.id >= kFirstCounter) found.insert(atom.id - kFirstCounter);
    }
  }
  return found;
}

Expr lowest(Expr expr, std::span<const Counter> counters) {
  for (const Counter& counter : std::views::reverse(counters)) {
    if (mentions_size(expr, counter.size)) expr = lowest_over(expr, counter, kMaxCaseSplits);
  }
  return expr;
}

Expr highest(const Expr& expr, std::span<const Counter> counters) { return -lowest(-expr, counters); }

}  // namespace plait::ir
