// The values that an index from untrusted text can take.
//
// ir/algebra/bounds.h serves the simplifier: it may give up, and it trusts that nothing overflows. This
// always has an answer, which holds at any sizes, and it lists what the answer relies on.
#pragma once

#include <span>
#include <vector>

#include "ir/algebra/bounds.h"
#include "ir/algebra/checked_arithmetic.h"

namespace plait::ir {

class IndexRange {
 public:
  // Variable k runs over ranges[k]. Where one of those is empty, an answer that uses it means nothing.
  IndexRange(std::span<const Interval> ranges, CheckedArithmetic& arithmetic)
      : ranges_(ranges), arithmetic_(arithmetic) {}

  // Both ends are reached if the index is linear in its variables.
  Interval of(const Expr& index);

  // The answers so far hold if these are positive, which are the divisors that are free of variables,
  const std::vector<Expr>& divisors() const { return divisors_; }
  // and if no operand of a division or a comparison overflows: that is, none of these.
  const std::vector<Expr>& extremes() const { return extremes_; }

 private:
  Interval of(const Atom& atom);
  Interval of_operand(const Expr& operand);
  Interval multiply(const Interval& a, const Interval& b);
  Expr choose(Atom::Kind min_or_max, const Expr& a, const Expr& b);

  std::span<const Interval> ranges_;
  CheckedArithmetic& arithmetic_;
  std::vector<Expr> divisors_;
  std::vector<Expr> extremes_;
};

// Whether an expression of sizes is at least 0 at any sizes, by its form.
inline bool is_never_negative(const Expr& expr) { return Bounds().proves_nonnegative(expr); }

}  // namespace plait::ir
