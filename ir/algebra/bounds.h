// The index simplifier: rewrites and proofs that follow from the ranges of variables.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "ir/algebra/expr.h"
#include "ir/algebra/size_oracle.h"

namespace plait::ir {

// Both ends are included, and free of variables.
struct Interval {
  Expr low;
  Expr high;
};

// Every result equals its input wherever each variable is in its range. Divisors are free of variables.
class Bounds {
 public:
  // Without an oracle, all that is known of a size is that it is not negative.
  explicit Bounds(SizeOracle* sizes = nullptr) : sizes_(sizes) {}
  // Variable k runs over [0, extents[k]).
  Bounds(std::span<const Expr> extents, SizeOracle* sizes);

  // The variable runs over [begin, end), which may speak of variables that already have a range.
  void set_range(int variable, const Expr& begin, const Expr& end);

  std::optional<Interval> interval(const Expr& expr) const;
  bool proves_nonnegative(const Expr& expr) const;

  Expr simplify(const Expr& expr) const;
  // Simplifies `expr` with each variable k replaced by values[k], which are already simple.
  Expr substitute(const Expr& expr, std::span<const Expr> values) const;
  // Drops the conditions that always hold. If they never all hold, the result may be never().
  Conditions simplify(const Conditions& conditions) const;
  static Conditions never() { return {-1}; }

 private:
  Expr rebuild(const Expr& expr, const std::span<const Expr>* values) const;
  Expr divide(const Expr& a, const Expr& divisor) const;
  Expr remainder(const Expr& a, const Expr& divisor) const;
  Expr choose(Atom::Kind min_or_max, const Expr& a, const Expr& b) const;
  Expr recombine(Expr expr) const;
  Expr tighten(const Expr& condition) const;

  struct Digits;
  std::optional<Digits> split_digits(const Expr& a, const Expr& divisor) const;
  std::optional<Expr> fixed_quotient(const Expr& a, const Expr& divisor) const;
  std::optional<Interval> interval(const Atom& atom) const;
  std::optional<Interval> interval(const Term& term) const;
  bool is_nonnegative_size(const Expr& expr) const;

  SizeOracle* sizes_;
  std::vector<std::optional<Interval>> ranges_;
};

// An equivalent condition in which the variable has the coefficient 1 or -1, if there is one.
std::optional<Expr> with_unit_stride(const Expr& condition, int variable);

// Whether every term shows the factor, so that the expression is a multiple of it whatever its variables are.
bool is_multiple_of(const Expr& expr, int64_t factor);

}  // namespace plait::ir
