#include "passes/lower/accumulator.h"

#include "ir/check.h"
#include "passes/lower/scaled_product.h"

namespace plait::passes {
namespace {

using ir::Combiner;
using ir::Literal;
using ir::Op;

// (count, mean, M2) after one more element, by Welford's update.
State add_deviation(Scope& s, const State& state, ValueId x, bool has_fma) {
  const ValueId one = s.constant(1, s.type_of(x).dtype);
  const ValueId count = s.compute(Op::add, {state[0], one});
  const ValueId delta = s.compute(Op::sub, {x, state[1]});
  const ValueId mean = multiply_add(s, delta, s.compute(Op::div, {one, count}), state[1], has_fma);
  return {count, mean, multiply_add(s, delta, s.compute(Op::sub, {x, mean}), state[2], has_fma)};
}

// Chan's merge of two (count, mean, M2), either of which may be empty.
State merge_deviations(Scope& s, const State& a, const State& b) {
  const ValueId count = s.compute(Op::add, {a[0], b[0]});
  const ValueId share =
      s.compute(Op::div, {b[0], s.compute(Op::maximum, {count, s.constant(1, s.type_of(count).dtype)})});
  const ValueId delta = s.compute(Op::sub, {b[1], a[1]});
  const ValueId shift = s.compute(Op::mul, {delta, share});
  const ValueId between = s.compute(Op::mul, {s.compute(Op::mul, {shift, a[0]}), delta});
  return {count, s.compute(Op::add, {a[1], shift}),
          s.compute(Op::add, {s.compute(Op::add, {a[2], b[2]}), between})};
}

// Two (max, sum of exp(x - max)) as one, with a single exp: only the side with the smaller max is scaled.
State merge_exponentials(Scope& s, const State& a, ValueId b_max, std::optional<ValueId> b_sum,
                         bool has_fma) {
  const DType dtype = s.type_of(b_max).dtype;
  const ValueId rises = s.compute(Op::less, {a[0], b_max});
  const ValueId high = s.select(rises, b_max, a[0]);
  const ValueId low = s.select(rises, a[0], b_max);
  // Equal infinities are 0 apart. A NaN passes both tests into the sum, and stays there.
  const ValueId gap =
      s.select(s.compute(Op::equal, {low, high}), s.constant(0, dtype), s.compute(Op::sub, {low, high}));
  const ValueId scale = s.compute(Op::exp, {gap});
  const ValueId if_rises = multiply_add(s, a[1], scale, b_sum.value_or(s.constant(1, dtype)), has_fma);
  const ValueId otherwise =
      b_sum ? multiply_add(s, *b_sum, scale, a[1], has_fma) : s.compute(Op::add, {a[1], scale});
  return {high, s.select(rises, if_rises, otherwise)};
}

// Two (max, sum of weights, sum of weighted values) as one.
State merge_weighted(Scope& s, const State& a, const State& b) {
  const ValueId high = s.select(s.compute(Op::less, {a[0], b[0]}), b[0], a[0]);
  const ValueId shift = softmax_shift(s, high);
  const ValueId scale_a = s.compute(Op::exp, {s.compute(Op::sub, {a[0], shift})});
  const ValueId scale_b = s.compute(Op::exp, {s.compute(Op::sub, {b[0], shift})});
  const auto total = [&](size_t k) {
    return s.compute(Op::add, {s.compute(Op::mul, {a[k], scale_a}), s.compute(Op::mul, {b[k], scale_b})});
  };
  return {high, total(1), total(2)};
}

State select_each(const Scope& scope, ValueId condition, const State& a, const State& b) {
  return {scope.select(condition, a[0], b[0]), scope.select(condition, a[1], b[1])};
}

}  // namespace

ValueId multiply_add(const Scope& scope, ValueId a, ValueId b, ValueId c, bool has_fma) {
  if (has_fma && is_float(scope.type_of(c).dtype)) return scope.compute(Op::fma, {a, b, c});
  return scope.compute(Op::add, {scope.compute(Op::mul, {a, b}), c});
}

ValueId weighted_mean(Scope& scope, ValueId weights, ValueId weighted) {
  const ValueId zero = scope.constant(0, scope.type_of(weights).dtype);
  return scope.select(scope.compute(Op::equal, {weights, zero}), zero,
                      scope.compute(Op::div, {weighted, weights}));
}

ValueId softmax_shift(Scope& scope, ValueId maximum) {
  const DType dtype = scope.type_of(maximum).dtype;
  return scope.select(scope.compute(Op::equal, {maximum, scope.constant(Literal::lowest(dtype))}),
                      scope.constant(0, dtype), maximum);
}

State Accumulator::start(Scope& scope, int lanes, bool in_step) const {
  const DType dtype = dtypes_[0];
  absl::InlinedVector<Literal, 4> literals;
  for (const DType part : dtypes_) literals.push_back({part, 0});
  if (combiner_ == Combiner::prod) literals[0] = Literal::from_int(1, dtype);
  if (combiner_ == Combiner::min || combiner_ == Combiner::argmin) literals[0] = Literal::highest(dtype);
  if (combiner_ == Combiner::max || combiner_ == Combiner::argmax || combiner_ == Combiner::logsumexp ||
      combiner_ == Combiner::softmax_dot) {
    literals[0] = Literal::lowest(dtype);
  }
  State state;
  for (const Literal& literal : literals) {
    // One count for all lanes makes its reciprocal a scalar division.
    const bool is_shared_count = in_step && combiner_ == Combiner::squared_deviations && state.empty();
    const bool is_of_scores = shares_scores_ && state.size() < 2;
    state.push_back(scope.constant(literal, is_shared_count || is_of_scores ? 1 : lanes));
  }
  return state;
}

// A NaN is better than any number, and nothing is better than a NaN.
ValueId Accumulator::is_better(const Scope& scope, ValueId challenger, ValueId holder) const {
  const ValueId low = combiner_ == Combiner::argmax ? holder : challenger;
  const ValueId high = combiner_ == Combiner::argmax ? challenger : holder;
  if (!is_float(dtypes_[0])) return scope.compute(Op::less, {low, high});
  const ValueId no_better = scope.compute(Op::less_equal, {high, low});
  return scope.compute(Op::bit_and,
                       {scope.compute(Op::bit_not, {no_better}), scope.compute(Op::equal, {holder, holder})});
}

State Accumulator::add(Scope& scope, const State& state, const State& element) const {
  if (finds_position(combiner_))
    return select_each(scope, is_better(scope, element[0], state[0]), element, state);
  if (combiner_ == Combiner::squared_deviations) return add_deviation(scope, state, element[0], has_fma_);
  if (combiner_ == Combiner::logsumexp)
    return merge_exponentials(scope, state, element[0], std::nullopt, has_fma_);
  if (combiner_ == Combiner::dot) return {multiply_add(scope, element[0], element[1], state[0], has_fma_)};
  if (combiner_ == Combiner::softmax_dot)
    return merge_weighted(scope, state, {element[0], scope.constant(1, dtypes_[0]), element[1]});
  return merge(scope, state, is_scaled() ? to_scaled(scope, element[0]) : element);
}

State Accumulator::merge(Scope& scope, const State& a, const State& b) const {
  switch (combiner_) {
    case Combiner::sum:
    case Combiner::dot:
      return {scope.compute(Op::add, {a[0], b[0]})};
    case Combiner::prod:
      return is_scaled() ? multiply_scaled(scope, a, b) : State{scope.compute(Op::mul, {a[0], b[0]})};
    case Combiner::max:
      return {scope.compute(Op::maximum, {a[0], b[0]})};
    case Combiner::min:
      return {scope.compute(Op::minimum, {a[0], b[0]})};
    case Combiner::argmax:
    case Combiner::argmin: {
      const ValueId no_worse = scope.compute(Op::bit_not, {is_better(scope, a[0], b[0])});
      const ValueId wins_tie = scope.compute(Op::bit_and, {no_worse, scope.compute(Op::less, {b[1], a[1]})});
      return select_each(scope, scope.compute(Op::bit_or, {is_better(scope, b[0], a[0]), wins_tie}), b, a);
    }
    case Combiner::squared_deviations:
      return merge_deviations(scope, a, b);
    case Combiner::logsumexp:
      return merge_exponentials(scope, a, b[0], b[1], has_fma_);
    case Combiner::softmax_dot:
      return merge_weighted(scope, a, b);
  }
  ir::fail("unknown combiner");
}

ValueId Accumulator::finish(Scope& scope, const State& state) const {
  if (combiner_ == Combiner::logsumexp)
    return scope.compute(Op::add, {state[0], scope.compute(Op::log, {state[1]})});
  if (combiner_ == Combiner::softmax_dot) return weighted_mean(scope, state[1], state[2]);
  if (is_scaled()) return from_scaled(scope, state);
  if (finds_position(combiner_) && dtypes_[1] != DType::i64)
    return scope.compute(Op::cast, DType::i64, {state[1]});
  return state.back();
}

State Accumulator::start_total(Scope& scope, int lanes) const {
  State total = start(scope, lanes);
  if (is_compensated()) total.push_back(total[0]);
  return total;
}

State Accumulator::add_run(Scope& scope, const State& total, const State& run) const {
  if (!is_compensated()) return merge(scope, total, run);
  // Knuth's two-sum: sum + error is exactly total[0] + run[0].
  const ValueId sum = scope.compute(Op::add, {total[0], run[0]});
  const ValueId from_run = scope.compute(Op::sub, {sum, total[0]});
  const ValueId from_total = scope.compute(Op::sub, {sum, from_run});
  const ValueId error = scope.compute(
      Op::add, {scope.compute(Op::sub, {total[0], from_total}), scope.compute(Op::sub, {run[0], from_run})});
  return {sum, scope.compute(Op::add, {total[1], error})};
}

State Accumulator::total_to_state(Scope& scope, const State& total) const {
  if (!is_compensated()) return total;
  // The error of an infinite sum is NaN, and means nothing.
  const ValueId is_number = scope.compute(Op::equal, {total[1], total[1]});
  return {scope.select(is_number, scope.compute(Op::add, {total[0], total[1]}), total[0])};
}

}  // namespace plait::passes
