#include "passes/strategies/sort/cpu/ties.h"

#include "passes/strategies/sort/cpu/counters.h"

namespace plait::passes {
namespace {

using ir::Literal, ir::Op;

enum Tally : uint8_t { kBeforeZeros, kBeforeOtherZero, kThroughZeros, kBeforeNanBorder };

}  // namespace

State empty_tally(Scope& scope, const SortItems& items, int lanes) {
  State tally;
  if (items.splits_ties()) tally.assign(kTallies, scope.constant({items.word(), 0}, lanes));
  return tally;
}

State tally_with(Scope& scope, const SortItems& items, State tally, const State& item) {
  for (size_t k = 0; k < tally.size(); ++k) {
    const ValueId border = scope.constant(Literal::from_int(items.borders_of_ties()[k], items.word()));
    const ValueId is_below = scope.compute(Op::less, {item[0], border});
    tally[k] = scope.compute(Op::add, {tally[k], scope.compute(Op::cast, items.word(), {is_below})});
  }
  return tally;
}

ValueId has_ties_to_restore(Scope& scope, const SortItems& items, const State& tally, ValueId elements) {
  const ValueId has_both_zeros =
      scope.compute(Op::bit_and, {scope.compute(Op::less, {tally[kBeforeZeros], tally[kBeforeOtherZero]}),
                                  scope.compute(Op::less, {tally[kBeforeOtherZero], tally[kThroughZeros]})});
  const ValueId nans = items.descends() ? tally[kBeforeNanBorder]
                                        : scope.compute(Op::sub, {elements, tally[kBeforeNanBorder]});
  const ValueId has_two_nans = scope.compute(Op::less, {scope.constant(1, scope.type_of(nans).dtype), nans});
  return scope.compute(Op::bit_or, {has_both_zeros, has_two_nans});
}

void restore_ties(Scope& scope, Values& values, const SortedRows& rows, std::span<const int> results,
                  const Expr& begin, const Expr& end, const State& whole, const State& before) {
  const Counters outer(scope);
  const ValueId first_zero =
      outer.add(whole[kBeforeZeros], outer.sub(before[kThroughZeros], before[kBeforeZeros]));
  const ValueId first_nan =
      rows.sorting.descending
          ? before[kBeforeNanBorder]
          : outer.add(whole[kBeforeNanBorder], outer.sub(outer.of(begin), before[kBeforeNanBorder]));
  const DType dtype = signed_dtype_of(byte_size(rows.element()));
  const auto copy_if_tied = [&](Scope& inner, const Expr& position, const State& next) {
    const Counters n(inner);
    inner.bind(rows.lines.along, position);
    const ValueId element = values.evaluate(inner, rows.lines.operand);
    const ValueId magnitude = inner.compute(
        Op::bit_and, {inner.compute(Op::bitcast, dtype, {element}), inner.constant(Literal::highest(dtype))});
    const ValueId is_zero = inner.compute(Op::equal, {magnitude, inner.constant(0, dtype)});
    const ValueId is_nan =
        n.less(inner.constant(Literal::from_int(infinity_bits(rows.element()), dtype)), magnitude);
    const ValueId place = inner.select(is_zero, next[0], next[1]);
    ir::Access access{.index = rows.result_start(inner),
                      .offset = n.mul(place, n.of(rows.stride(rows.lines.along))),
                      .mask = inner.compute(Op::bit_and, {inner.compute(Op::bit_or, {is_zero, is_nan}),
                                                          n.less(place, n.of(rows.count))})};
    for (const int memory : results) {
      access.memory = memory;
      inner.add(ir::Store{access, element});
    }
    return State{n.add(next[0], inner.compute(Op::cast, DType::i64, {is_zero})),
                 n.add(next[1], inner.compute(Op::cast, DType::i64, {is_nan}))};
  };
  scope.loop(ir::LoopKind::serial, begin, end, {first_zero, first_nan}, copy_if_tied);
}

}  // namespace plait::passes
