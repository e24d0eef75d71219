#include "passes/lower/search.h"

#include <bit>

namespace plait::passes {
namespace {

using ir::Op;

// Each step at least halves what is left, so this is the number of the count's bits.
Expr steps_for(const Expr& count, DType index_dtype) {
  if (count.is_constant())
    return static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(count.constant_term())));
  Expr steps;
  for (int bit = 0; bit < bit_size(index_dtype) - 1; ++bit)
    steps = steps + min(floor_div(count, int64_t{1} << bit), 1);
  return steps;
}

// In the order that has NaN last.
ValueId is_below(Scope& scope, ValueId a, ValueId b) {
  const DType dtype = scope.type_of(a).dtype;
  if (!is_float(dtype)) return scope.compute(Op::less, {a, b});
  if (is_narrow_float(dtype)) {
    a = scope.compute(Op::cast, DType::f32, {a});
    b = scope.compute(Op::cast, DType::f32, {b});
  }
  const ValueId is_number = scope.compute(Op::equal, {a, a});
  const ValueId is_not_below = scope.compute(Op::less_equal, {b, a});
  return scope.compute(Op::bit_and, {is_number, scope.compute(Op::bit_not, {is_not_below})});
}

}  // namespace

ValueId lower_search(Scope& scope, const Search& search, DType index_dtype) {
  const ValueId count = scope.add_value({DType::i64});
  scope.add(ir::IndexValue{count, search.count});
  const ValueId one = scope.constant(1, DType::i64);
  const ValueId last = scope.compute(Op::sub, {count, one});
  const State ends = {scope.widen(scope.constant(0, DType::i64), search.lanes),
                      scope.widen(count, search.lanes)};
  const auto step = [&](Scope& inner, const Expr& /*counter*/, const State& current) {
    const ValueId low = current[0];
    const ValueId high = current[1];
    const ValueId middle = inner.compute(Op::shift_right, {inner.compute(Op::add, {low, high}), one});
    // A lane that has finished may stand past the end. It probes on, and stays where it is.
    ir::Access access = search.first;
    access.offset = inner.compute(Op::mul, {inner.compute(Op::minimum, {middle, last}), search.stride});
    const ValueId probe = inner.load(std::move(access), search.lanes);
    const ValueId goes_up = search.op == Op::search_left
                                ? is_below(inner, probe, search.value)
                                : inner.compute(Op::bit_not, {is_below(inner, search.value, probe)});
    const ValueId above = inner.compute(Op::minimum, {inner.compute(Op::add, {middle, one}), high});
    return State{inner.select(goes_up, above, low), inner.select(goes_up, high, middle)};
  };
  return scope.loop(ir::LoopKind::serial, 0, steps_for(search.count, index_dtype), ends, step).front();
}

}  // namespace plait::passes
