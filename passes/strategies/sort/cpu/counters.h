// Integers and loops for a kernel whose positions follow from data, or double at each step, and so are no
// index expressions.
#pragma once

#include "passes/lower/scope.h"

namespace plait::passes {

// Arithmetic on i64 values of one lane, which is written into one scope.
class Counters {
 public:
  explicit Counters(Scope& scope) : scope_(scope) {}

  ValueId of(const Expr& index) const { return scope_.index(index, DType::i64); }
  ValueId add(ValueId a, ValueId b) const { return scope_.compute(ir::Op::add, {a, b}); }
  ValueId sub(ValueId a, ValueId b) const { return scope_.compute(ir::Op::sub, {a, b}); }
  ValueId mul(ValueId a, ValueId b) const { return scope_.compute(ir::Op::mul, {a, b}); }
  ValueId min(ValueId a, ValueId b) const { return scope_.compute(ir::Op::minimum, {a, b}); }
  ValueId max(ValueId a, ValueId b) const { return scope_.compute(ir::Op::maximum, {a, b}); }
  ValueId less(ValueId a, ValueId b) const { return scope_.compute(ir::Op::less, {a, b}); }
  ValueId shifted_right(ValueId a, int bits) const {
    return scope_.compute(ir::Op::shift_right, {a, scope_.constant(bits, DType::i64)});
  }

 private:
  Scope& scope_;
};

// Replaces the state by what `step` makes of it, for as long as `holds` of it.
inline State loop_while(Scope& scope, State state, absl::FunctionRef<ValueId(Scope&, const State&)> holds,
                        absl::FunctionRef<State(Scope&, const State&)> step) {
  const auto with_condition = [&](Scope& place, State values) {
    const ValueId condition = holds(place, values);
    values.insert(values.begin(), condition);
    return values;
  };
  const auto without_condition = [](const State& values) { return State(values.begin() + 1, values.end()); };
  return without_condition(scope.loop(ir::LoopKind::conditional, 0, 0,
                                      with_condition(scope, std::move(state)),
                                      [&](Scope& inner, const Expr& /*counter*/, const State& current) {
                                        return with_condition(inner, step(inner, without_condition(current)));
                                      }));
}

// Runs the body once if any lane of the condition holds.
inline void run_if(Scope& scope, ValueId condition, absl::FunctionRef<void(Scope&)> body) {
  scope.loop(ir::LoopKind::conditional, 0, 0, {condition},
             [&](Scope& inner, const Expr& /*counter*/, const State&) {
               body(inner);
               return State{inner.constant(0, DType::boolean)};
             });
}

// As an i64. The lanes are not negative, and their dtype holds the sum.
inline ValueId sum_of_lanes(const Scope& scope, ValueId value) {
  const int lanes = scope.type_of(value).lanes;
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    std::vector<int> partners(lanes);
    for (int lane = 0; lane < lanes; ++lane) partners[lane] = lane ^ distance;
    value = scope.compute(ir::Op::add, {value, scope.shuffle({value}, std::move(partners))});
  }
  return scope.compute(ir::Op::cast, DType::i64, {scope.shuffle({value}, {0})});
}

}  // namespace plait::passes
