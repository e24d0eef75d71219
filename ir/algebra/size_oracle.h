// What passes may learn about size parameters. Every answer is recorded as a guard, and a plan serves exactly
// those sizes for which its guards hold.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include <absl/container/flat_hash_set.h>

#include "ir/algebra/counters.h"
#include "ir/algebra/expr.h"

namespace plait::ir {

// Every expression given to it is free of variables. If it mentions the counter of a loop, a yes holds for
// all iterations, and a magnitude is the highest. No guard can speak of a size that the run measures, so a
// yes holds for all its values.
class SizeOracle {
 public:
  enum class Guards : uint8_t {
    all,          // so that other sizes get a plan that suits them
    assumptions,  // only those without which the plan would be wrong
    none,         // nothing is assumed, and the plan serves any sizes
  };

  // `values` are those of the evaluation that the plan is built for. The last `measured` are only guesses.
  explicit SizeOracle(std::vector<int64_t> values = {}, Guards kept = Guards::all, int measured = 0)
      : values_(std::move(values)), kept_(kept), measured_(measured) {}

  // A yes is guarded. A no promises nothing, so it may only forgo an optimisation.
  bool assume_nonnegative(const Expr& expr);
  bool assume_equal(const Expr& a, const Expr& b);
  bool assume_divisible(const Expr& expr, int64_t divisor);

  // Guarded either way, for a choice that would be slow on the wrong side.
  bool is_at_most(const Expr& expr, int64_t limit);

  // A constant's magnitude, or else one figure for the whole size class, so that one plan serves the class.
  double estimate(const Expr& expr);
  // Today's magnitude, guarded only by its size class: for a ratio of sizes, which estimates would distort.
  double approximate(const Expr& expr);

  // Today's value, with no guard. It may only pick a guess, which is then assumed or does no harm.
  int64_t sample(const Expr& expr) const { return highest(expr, counters_).evaluate(values_); }
  // A guarded upper bound near today's value. Nothing for a parameter, unless larger sizes get a plan of
  // their own.
  std::optional<int64_t> bound(const Expr& expr);

  // Between these two calls, expressions may mention the counter.
  void enter_loop(Counter counter) { counters_.push_back(std::move(counter)); }
  void leave_loop() { counters_.pop_back(); }
  std::span<const Counter> counters() const { return counters_; }
  bool mentions_counter(const Expr& expr) const;

  const Conditions& guards() const { return guards_; }

 private:
  void record(const Expr& nonnegative);
  bool mentions_measured(const Expr& expr) const;

  std::vector<int64_t> values_;
  Guards kept_;
  int measured_;
  std::vector<Counter> counters_;
  Conditions guards_;
  absl::flat_hash_set<Expr> recorded_;
  absl::flat_hash_set<Expr> classified_;
};

// To be tested in order: a guard may rely on those before it, for a divisor to be positive.
bool hold(const Conditions& guards, std::span<const int64_t> sizes);

}  // namespace plait::ir
