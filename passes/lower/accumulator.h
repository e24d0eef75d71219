// The arithmetic of each combiner, as statements: start a state, add an element, merge two states, finish.
#pragma once

#include "passes/lower/scope.h"

namespace plait::passes {

class Accumulator {
 public:
  Accumulator(ir::Combiner combiner, absl::InlinedVector<DType, 4> dtypes, bool has_fma = false)
      : combiner_(combiner), dtypes_(std::move(dtypes)), has_fma_(has_fma) {}

  // Of a softmax_dot whose lanes all have the same scores: they then share their maximum and their weights.
  void share_scores() { shares_scores_ = true; }

  size_t size() const { return dtypes_.size(); }
  size_t total_size() const { return size() + (is_compensated() ? 1 : 0); }
  // Whether long loops must go in short runs, to keep rounding errors from adding up.
  bool needs_runs() const {
    return is_float(dtypes_[0]) && info(combiner_).rounding == ir::Rounding::approximate &&
           combiner_ != ir::Combiner::prod;
  }
  // Whether merge(a, b) has the bits of merge(b, a).
  bool is_symmetric() const { return combiner_ != ir::Combiner::squared_deviations; }

  // If `in_step`, every lane will take in as many elements as the others.
  State start(Scope& scope, int lanes, bool in_step = false) const;
  // Of two equal elements, the one added first wins.
  State add(Scope& scope, const State& state, const State& element) const;
  State merge(Scope& scope, const State& a, const State& b) const;
  ValueId finish(Scope& scope, const State& state) const;

  // A total of runs is a state and, for a sum, the rounding error of the merges so far.
  State start_total(Scope& scope, int lanes) const;
  State add_run(Scope& scope, const State& total, const State& run) const;
  State total_to_state(Scope& scope, const State& total) const;

 private:
  bool is_compensated() const { return combiner_ == ir::Combiner::sum && needs_runs(); }
  bool is_scaled() const { return combiner_ == ir::Combiner::prod && is_float(dtypes_[0]); }
  ValueId is_better(const Scope& scope, ValueId challenger, ValueId holder) const;

  ir::Combiner combiner_;
  absl::InlinedVector<DType, 4> dtypes_;
  bool has_fma_;
  bool shares_scores_ = false;
};

// a * b + c, as a contraction may round it: fused only where that is an instruction.
ValueId multiply_add(const Scope& scope, ValueId a, ValueId b, ValueId c, bool has_fma);
// The result of a softmax_dot, from the total of its weights and that of its weighted values.
ValueId weighted_mean(Scope& scope, ValueId weights, ValueId weighted);
// What a softmax subtracts from its scores: their maximum, unless that is -inf.
ValueId softmax_shift(Scope& scope, ValueId maximum);

}  // namespace plait::passes
