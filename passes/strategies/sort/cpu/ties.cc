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
                  const State& whole, const Stretch& stretch) {
  const Counters outer(scope);
  // The places in the result of the next zero and of the next NaN, after so many positions.
  const auto places_after = [&](const Expr& positions, const State& tally) {
    const ValueId zero = outer.add(whole[kBeforeZeros], outer.sub(tally[kThroughZeros], tally[kBeforeZeros]));
    const ValueId nan =
        rows.sorting.descending
            ? tally[kBeforeNanBorder]
            : outer.add(whole[kBeforeNanBorder], outer.sub(outer.of(positions), tally[kBeforeNanBorder]));
    return State{outer.min(zero, outer.of(rows.count)), outer.min(nan, outer.of(rows.count))};
  };
  const State firsts = places_after(stretch.begin, stretch.before);
  const State ends = places_after(stretch.end, stretch.through);
  const DType dtype = signed_dtype_of(byte_size(rows.element()));

  // Every element goes to the next place of both kinds, which moves on only if it was of that kind. So no
  // branch depends on the element.
  const auto copy = [&](Scope& inner, const Expr& position, State next) {
    const Counters n(inner);
    inner.bind(rows.lines.along, position);
    const ValueId element = values.evaluate(inner, rows.lines.operand);
    const ValueId magnitude = inner.compute(
        Op::bit_and, {inner.compute(Op::bitcast, dtype, {element}), inner.constant(Literal::highest(dtype))});
    const State is_of_kind = {
        inner.compute(Op::equal, {magnitude, inner.constant(0, dtype)}),
        n.less(inner.constant(Literal::from_int(infinity_bits(rows.element()), dtype)), magnitude)};
    for (size_t kind = 0; kind < next.size(); ++kind) {
      const ValueId offset = n.mul(next[kind], n.of(rows.stride(rows.lines.along)));
      const ValueId has_room = n.less(next[kind], ends[kind]);
      for (const int memory : results)
        inner.add(ir::Store{
            {.memory = memory, .index = rows.result_start(inner), .offset = offset, .mask = has_room},
            element});
      next[kind] = n.add(next[kind], inner.compute(Op::cast, DType::i64, {is_of_kind[kind]}));
    }
    return next;
  };
  run_if(scope, scope.compute(Op::bit_or, {outer.less(firsts[0], ends[0]), outer.less(firsts[1], ends[1])}),
         [&](Scope& inner) { inner.loop(ir::LoopKind::serial, stretch.begin, stretch.end, firsts, copy); });
}

}  // namespace plait::passes
