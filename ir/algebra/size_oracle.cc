#include "ir/algebra/size_oracle.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "ir/algebra/bounds.h"

namespace plait::ir {
namespace {

// Size classes are [0, 32), [32, 1024), ... and a last one without an end.
constexpr int64_t kClassRatio = 32;
constexpr int64_t kLastClass = int64_t{1} << 25;

int64_t class_begin(int64_t magnitude) {
  int64_t begin = 1;
  while (begin < kLastClass && magnitude >= begin * kClassRatio) begin *= kClassRatio;
  return begin;
}

}  // namespace

void SizeOracle::record(const Expr& nonnegative) {
  if (nonnegative.is_constant() || mentions_measured(nonnegative)) return;
  if (recorded_.insert(nonnegative).second) guards_.push_back(nonnegative);
}

bool SizeOracle::mentions_measured(const Expr& expr) const {
  for (int size = static_cast<int>(values_.size()) - measured_; size < std::ssize(values_); ++size) {
    if (mentions_size(expr, size)) return true;
  }
  return false;
}

bool SizeOracle::mentions_counter(const Expr& expr) const {
  return std::ranges::any_of(counters_,
                             [&](const Counter& counter) { return mentions_size(expr, counter.size); });
}

bool SizeOracle::assume_nonnegative(const Expr& expr) {
  if (mentions_counter(expr)) return assume_nonnegative(lowest(expr, counters_));
  if (mentions_measured(expr)) return Bounds().proves_nonnegative(expr);
  if (expr.evaluate(values_) < 0 || (kept_ == Guards::none && !expr.is_constant())) return false;
  record(expr);
  return true;
}

bool SizeOracle::assume_equal(const Expr& a, const Expr& b) {
  if (mentions_counter(a) || mentions_counter(b)) return !mentions_counter(a - b) && assume_equal(a - b, 0);
  if (mentions_measured(a - b) || a.evaluate(values_) != b.evaluate(values_)) return false;
  if (a != b) {
    if (kept_ == Guards::none) return false;
    record(a - b);
    record(b - a);
  }
  return true;
}

bool SizeOracle::assume_divisible(const Expr& expr, int64_t divisor) {
  if (mentions_measured(expr)) return is_multiple_of(expr, divisor);
  if (!mentions_counter(expr)) return assume_nonnegative(-mod(expr, divisor));
  // Each term with a counter must be a multiple without it, and so must the sum of the others.
  Expr rest = expr.constant_term();
  for (const Term& term : expr.terms()) {
    Expr fixed = term.coefficient;
    for (const Atom& atom : term.factors) {
      if (!mentions_counter(Expr(atom))) fixed = fixed * Expr(atom);
    }
    if (fixed == Expr(term)) {
      rest = rest + fixed;
    } else if (!assume_divisible(fixed, divisor)) {
      return false;
    }
  }
  return assume_divisible(rest, divisor);
}

bool SizeOracle::is_at_most(const Expr& expr, int64_t limit) {
  if (mentions_counter(expr)) return is_at_most(highest(expr, counters_), limit);
  if (assume_nonnegative(limit - expr)) return true;
  if (kept_ == Guards::all) record(expr - limit - 1);
  return false;
}

std::optional<int64_t> SizeOracle::bound(const Expr& expr) {
  if (mentions_counter(expr)) return bound(max(highest(expr, counters_), 1));
  if (expr.is_constant() || kept_ != Guards::all || mentions_measured(expr)) return expr.as_constant();
  const auto bound =
      static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(std::max<int64_t>(sample(expr), 1))));
  record(bound - expr);
  return bound;
}

double SizeOracle::approximate(const Expr& expr) {
  if (mentions_counter(expr)) return approximate(max(highest(expr, counters_), -lowest(expr, counters_)));
  const int64_t value = expr.evaluate(values_);
  if (kept_ == Guards::all && !expr.is_constant() && classified_.insert(expr).second) {
    const Expr magnitude = value < 0 ? -expr : expr;
    const int64_t begin = class_begin(std::abs(value));
    record(begin == 1 ? magnitude : magnitude - begin);
    if (begin < kLastClass) record(begin * kClassRatio - 1 - magnitude);
  }
  return static_cast<double>(std::abs(value));
}

double SizeOracle::estimate(const Expr& expr) {
  if (mentions_counter(expr)) return estimate(max(highest(expr, counters_), -lowest(expr, counters_)));
  const double magnitude = approximate(expr);
  if (expr.is_constant() || kept_ != Guards::all) return magnitude;
  return static_cast<double>(class_begin(std::abs(expr.evaluate(values_)))) * kClassRatio / 4;
}

bool hold(const Conditions& guards, std::span<const int64_t> sizes) {
  return std::ranges::all_of(guards, [&](const Expr& guard) { return guard.evaluate(sizes) >= 0; });
}

}  // namespace plait::ir
