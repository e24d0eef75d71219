#include "ir/algebra/index_range.h"

#include <utility>

#include <absl/container/flat_hash_map.h>

namespace plait::ir {

using Kind = Atom::Kind;

Expr IndexRange::choose(Kind min_or_max, const Expr& a, const Expr& b) {
  if (is_never_negative(arithmetic_.subtract(b, a))) return min_or_max == Kind::min ? a : b;
  if (is_never_negative(arithmetic_.subtract(a, b))) return min_or_max == Kind::min ? b : a;
  return arithmetic_.apply(min_or_max, a, b);
}

Interval IndexRange::multiply(const Interval& a, const Interval& b) {
  const auto scale = [&](const Expr& factor) -> Interval {
    const Expr first = arithmetic_.multiply(factor, b.low);
    const Expr last = arithmetic_.multiply(factor, b.high);
    if (is_never_negative(factor)) return {first, last};
    if (is_never_negative(arithmetic_.multiply(factor, -1))) return {last, first};
    return {choose(Kind::min, first, last), choose(Kind::max, first, last)};
  };
  const Interval first = scale(a.low);
  if (a.low == a.high) return first;
  const Interval last = scale(a.high);
  return {choose(Kind::min, first.low, last.low), choose(Kind::max, first.high, last.high)};
}

Interval IndexRange::of_operand(const Expr& operand) {
  Interval range = of(operand);
  extremes_.insert(extremes_.end(), {range.low, range.high});
  return range;
}

Interval IndexRange::of(const Atom& atom) {
  if (atom.kind == Kind::variable) return ranges_[atom.id];
  if (atom.is_leaf()) return {Expr(atom), Expr(atom)};
  const Interval left = of_operand(atom.left());
  const Interval right = of_operand(atom.right());
  const bool divides = atom.kind == Kind::floor_div || atom.kind == Kind::mod;
  if (divides && !atom.right().variables().empty()) {
    if (atom.kind == Kind::mod) return {0, arithmetic_.subtract(choose(Kind::max, right.high, 1), 1)};
    return {choose(Kind::min, left.low, 0), choose(Kind::max, left.high, 0)};
  }
  if (divides) divisors_.push_back(atom.right());
  if (atom.variables().empty()) return {Expr(atom), Expr(atom)};

  if (atom.kind == Kind::floor_div)
    return {arithmetic_.apply(atom.kind, left.low, atom.right()),
            arithmetic_.apply(atom.kind, left.high, atom.right())};
  if (atom.kind == Kind::mod) {
    const Expr last = arithmetic_.subtract(atom.right(), 1);
    const bool never_wraps =
        is_never_negative(left.low) && is_never_negative(arithmetic_.subtract(last, left.high));
    return never_wraps ? left : Interval{0, last};
  }
  Interval range{choose(atom.kind, left.low, right.low), choose(atom.kind, left.high, right.high)};
  // The smaller of two numbers is at most their mean. A reflected border needs this.
  const Expr total = arithmetic_.add(atom.left(), atom.right());
  if (atom.kind == Kind::min && total.variables().empty())
    range.high = choose(Kind::min, range.high, arithmetic_.apply(Kind::floor_div, total, 2));
  return range;
}

Interval IndexRange::of(const Expr& index) {
  arithmetic_.spend(std::ssize(index.terms()) + 1);
  // Terms that differ only in their sizes go together, or (n - 2)*i0 would count i0 twice.
  struct Group {
    Term varying;
    std::vector<Term> scale;
  };
  std::vector<Group> groups;
  absl::flat_hash_map<Expr, size_t> places;
  for (const Term& term : index.terms()) {
    Term varying;
    Term fixed{term.coefficient, {}};
    for (const Atom& atom : term.factors) {
      (atom.variables().empty() ? fixed : varying).factors.push_back(atom);
      if (atom.variables().empty() && !atom.is_leaf()) of(atom);  // for what it relies on
    }
    const auto [place, is_new] = places.try_emplace(Expr(varying), groups.size());
    if (is_new) groups.push_back({std::move(varying), {}});
    groups[place->second].scale.push_back(std::move(fixed));
  }

  std::vector<Expr> lows = {index.constant_term()};
  std::vector<Expr> highs = lows;
  for (Group& group : groups) {
    const Expr scale = Expr::sum(std::move(group.scale), 0);
    Interval range{scale, scale};
    for (const Atom& atom : group.varying.factors) range = multiply(range, of(atom));
    lows.push_back(range.low);
    highs.push_back(range.high);
  }
  return {arithmetic_.sum(lows), arithmetic_.sum(highs)};
}

}  // namespace plait::ir
