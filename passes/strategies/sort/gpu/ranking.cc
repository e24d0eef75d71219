#include "passes/strategies/sort/gpu/ranking.h"

#include "passes/strategies/sort/gpu/integers.h"

namespace plait::passes {

using ir::LoopKind, ir::Op;

ItemMemory add_shared_items(Scope& task, const RadixKeys& keys, DType positions, int64_t count) {
  ItemMemory items{{add_shared(task, keys.dtype(), count)}};
  if (keys.has_positions()) items.parts.push_back(add_shared(task, positions, count));
  return items;
}

DigitPass::DigitPass(Scope& task, const Tile& tile, const RadixKeys& keys, ItemMemory destination)
    : tile_(tile),
      keys_(keys),
      destination_(std::move(destination)),
      ranks_(tile.add_registers(task, DType::i32)),
      counters_(add_shared(task, DType::u16, int64_t{tile.warps()} * kBins)),
      scan_(task, tile.warps(), DType::i32) {
  for (const int part : destination_.parts)
    held_.parts.push_back(tile.add_registers(task, task.kernel().memories[part].dtype));
}

ir::Access DigitPass::counter_of(Scope& scope, ValueId bin) const {
  return {.memory = counters_, .index = warp_of(scope) * kBins, .offset = bin};
}

void DigitPass::rank(Scope& scope, const Expr& step, const Expr& digit) const {
  const ValueId bin = keys_.digit_of(scope, scope.load({held_.parts[0], step, {}}, 1), digit);
  ValueId peers = scope.constant(ir::Literal::highest(DType::u32));  // the threads with items in this bin
  for (int bit = 0; bit < kDigitBits; ++bit) {
    // Shifts spread the bit over a word. With a select instead, ptxas needs seven instructions and not four.
    const ValueId spread =
        with_constant(scope, Op::shift_right, with_constant(scope, Op::shift_left, bin, 31 - bit), 31);
    const ValueId is_clear =
        with_constant(scope, Op::equal, with_constant(scope, Op::bit_and, bin, int64_t{1} << bit), 0);
    const ValueId agree =
        scope.compute(Op::bit_xor, {warp_vote(scope, is_clear), cast_to(scope, spread, DType::u32)});
    peers = scope.compute(Op::bit_and, {peers, agree});
  }
  ir::Access counter = counter_of(scope, bin);
  const ValueId rank = scope.compute(
      Op::add, {cast_to(scope, scope.load(counter, 1), DType::i32), count_earlier_votes(scope, peers)});
  scope.add(ir::Store{{ranks_, step, {}}, rank});

  // The last of the peers advances their counter.
  const ValueId lane = cast_to(scope, scope.index(lane_of(scope), DType::i32), DType::u32);
  counter.mask = with_constant(scope, Op::equal, scope.compute(Op::shift_right, {peers, lane}), 1);
  scope.add(ir::Barrier{.is_for_warp = true});
  scope.add(ir::Store{counter, cast_to(scope, with_constant(scope, Op::add, rank, 1), DType::u16)});
  scope.add(ir::Barrier{.is_for_warp = true});
}

State DigitPass::count(Scope& scope, const Expr& digit, Source source) {
  const auto read = [&](int part) {
    tile_.discard(scope, held_.parts[part]);
    tile_.for_each_step(scope, [&](Scope& inner, const Expr& step) {
      inner.add(ir::Store{{held_.parts[part], step, {}}, source(inner, part, tile_.place(inner, step))});
    });
  };
  read(0);
  constexpr int kCleared = kBins / kWarpThreads;
  scope.add(ir::Store{
      {.memory = counters_, .index = scope.thread_number * kCleared + lane_among(kCleared), .aligned = true},
      integer_constant(scope, 0, DType::u16),
      kCleared});
  scope.add(ir::Barrier{.is_for_warp = true});
  tile_.discard(scope, ranks_);
  tile_.for_each_step(scope, [&](Scope& inner, const Expr& step) { rank(inner, step, digit); });
  // Positions take their registers only now, and arrive while the counters are summed.
  if (keys_.has_positions()) read(1);
  scope.add(ir::Barrier{});

  State counts;
  earlier_warps_.clear();
  for (ir::Access counter : tile_.own_bins(scope, counters_)) {
    State& earlier = earlier_warps_.emplace_back();
    ValueId total = integer_constant(scope, 0);
    for (int warp = 0; warp < tile_.warps(); ++warp, counter.index = counter.index + kBins) {
      earlier.push_back(total);
      total = scope.compute(Op::add, {total, cast_to(scope, scope.load(counter, 1), DType::i32)});
    }
    counts.push_back(total);
  }
  return counts;
}

State DigitPass::scatter(Scope& scope, const Expr& digit, const State& counts) const {
  // Each counter becomes the place of its warp's first item in its bin.
  State starts = scan_.sums_before(scope, counts);
  std::vector<ir::Access> bins = tile_.own_bins(scope, counters_);
  for (size_t bin = 0; bin < bins.size(); ++bin) {
    for (const ValueId earlier : earlier_warps_[bin]) {
      scope.add(
          ir::Store{bins[bin], cast_to(scope, scope.compute(Op::add, {starts[bin], earlier}), DType::u16)});
      bins[bin].index = bins[bin].index + kBins;
    }
  }
  scope.add(ir::Barrier{});
  // All loads come first: the compiler would not move one past a store to shared memory.
  tile_.for_each_step(scope, [&](Scope& inner, const Expr& step) {
    const ValueId bin = keys_.digit_of(inner, inner.load({held_.parts[0], step, {}}, 1), digit);
    const ValueId first = cast_to(inner, inner.load(counter_of(inner, bin), 1), DType::i32);
    inner.add(
        ir::Store{{ranks_, step, {}}, inner.compute(Op::add, {first, inner.load({ranks_, step, {}}, 1)})});
  });
  tile_.for_each_step(scope, [&](Scope& inner, const Expr& step) {
    destination_.store(inner, {.offset = inner.load({ranks_, step, {}}, 1)},
                       held_.load(inner, {.index = step}));
  });
  return starts;
}

void radix_sort_in_block(Scope& task, const Tile& tile, const RadixKeys& keys, const ItemMemory& items) {
  DigitPass pass(task, tile, keys, items);
  task.repeat(LoopKind::serial, 0, keys.digits(), [&](Scope& scope, const Expr& digit) {
    const State counts = pass.count(scope, digit, [&](Scope& inner, int part, const Expr& place) {
      return inner.load({items.parts[part], place, {}}, 1);
    });
    pass.scatter(scope, digit, counts);
    scope.add(ir::Barrier{});
  });
}

ValueId rank_by_counting(Scope& scope, const Expr& length, const Expr& own,
                         absl::FunctionRef<ValueId(Scope&, const Expr&)> key_at) {
  const ValueId key = key_at(scope, own);
  const auto count_one = [&](Scope& inner, const Expr& place, const State& rank) {
    const ValueId other = key_at(inner, place);
    const ValueId wins_a_tie = inner.compute(
        Op::bit_and, {inner.compute(Op::equal, {other, key}), inner.predicate({own - 1 - place})});
    const ValueId is_before = inner.compute(Op::bit_or, {inner.compute(Op::less, {other, key}), wins_a_tie});
    return State{inner.compute(Op::add, {rank[0], cast_to(inner, is_before, DType::i32)})};
  };
  return scope.loop(LoopKind::serial, 0, length, {integer_constant(scope, 0)}, count_one)[0];
}

}  // namespace plait::passes
