#include "passes/strategies/sort/gpu/tile.h"

#include <algorithm>
#include <bit>

#include "passes/strategies/sort/gpu/integers.h"
#include "passes/strategies/sort/gpu/keys.h"

namespace plait::passes {

using ir::LoopKind, ir::Op;

Tile Tile::covering(const Expr& length, int64_t longest, int max_threads) {
  // With fewer items for each thread, the sums over bins would cost more than the items do.
  constexpr int64_t kUsualSteps = 8;
  longest = std::clamp<int64_t>(length.as_constant().value_or(longest), 1, longest);
  const auto wanted = std::bit_ceil(static_cast<unsigned>((longest + kUsualSteps - 1) / kUsualSteps));
  const int threads = std::clamp(static_cast<int>(wanted), kWarpThreads, max_threads);
  const auto max_steps = static_cast<int>((longest + threads - 1) / threads);
  return {threads, max_steps, min(ceil_div(length, threads), max_steps)};
}

Expr Tile::place(const Scope& scope, const Expr& step) const {
  return (warp_of(scope) * steps + step) * kWarpThreads + lane_of(scope);
}

int Tile::add_registers(const Scope& scope, DType dtype) const {
  return scope.add_memory(ir::Space::local, dtype, max_steps);
}

void Tile::discard(Scope& scope, int registers) const {
  if (steps == max_steps) return;
  const ValueId zero = integer_constant(scope, 0, scope.kernel().memories[registers].dtype);
  scope.repeat(LoopKind::unrolled, 0, max_steps,
               [&](Scope& inner, const Expr& step) { inner.add(ir::Store{{registers, step, {}}, zero}); });
}

State Tile::fold_steps(Scope& scope, const State& initial, Scope::Body body) const {
  return scope.loop(
      LoopKind::unrolled, 0, max_steps, initial, [&](Scope& each, const Expr& step, const State& current) {
        return each.loop(
            LoopKind::serial, 0, each.bounds().simplify(min(steps - step, 1)), current,
            [&](Scope& taken, const Expr& /*once*/, const State& same) { return body(taken, step, same); });
      });
}

void Tile::for_each_step(Scope& scope, absl::FunctionRef<void(Scope&, const Expr&)> body) const {
  fold_steps(scope, {}, [&](Scope& inner, const Expr& step, const State& /*none*/) {
    body(inner, step);
    return State();
  });
}

std::vector<ir::Access> Tile::own_bins(const Scope& scope, int memory) const {
  const int count = std::max(kBins / threads, 1);
  std::vector<ir::Access> bins;
  for (int bin = 0; bin < count; ++bin) {
    const Expr index = scope.thread_number * count + bin;
    bins.push_back({memory, index, scope.bounds().simplify(Conditions{kBins - 1 - index})});
  }
  return bins;
}

Expr warp_of(const Scope& scope) {
  return scope.bounds().simplify(floor_div(scope.thread_number, kWarpThreads));
}
Expr lane_of(const Scope& scope) { return scope.bounds().simplify(mod(scope.thread_number, kWarpThreads)); }

ValueId warp_vote(const Scope& scope, ValueId condition) {
  const ValueId votes = scope.add_value({DType::u32});
  scope.add(ir::Vote{votes, condition});
  return votes;
}

ValueId count_votes(const Scope& scope, ValueId votes) {
  const ValueId count = scope.add_value({DType::i32});
  scope.add(ir::CountBits{count, votes});
  return count;
}

ValueId count_earlier_votes(Scope& scope, ValueId votes) {
  const ValueId lane = cast_to(scope, scope.index(lane_of(scope), DType::i32), DType::u32);
  const ValueId own = scope.compute(Op::shift_left, {integer_constant(scope, 1, DType::u32), lane});
  return count_votes(scope, scope.compute(Op::bit_and, {votes, with_constant(scope, Op::sub, own, 1)}));
}

ValueId read_lane(const Scope& scope, ValueId value, const Expr& lane) {
  const ValueId thread = scope.index(lane, DType::i32);
  const ValueId result = scope.add_value(scope.type_of(value));
  scope.add(ir::ReadThread{result, value, thread});
  return result;
}

ValueId add_atomically(const Scope& scope, ir::Access access, ValueId value) {
  const ValueId before = scope.add_value(scope.type_of(value));
  scope.add(ir::Atomic{before, Op::add, std::move(access), value});
  return before;
}

int add_shared(Scope& task, DType dtype, int64_t elements) {
  return task.add_shared_memory(dtype, elements, task.shared_bytes);
}

ValueId BlockScan::sum_before(Scope& scope, ValueId value) const {
  const Expr lane = lane_of(scope);
  ValueId sum = value;
  for (int distance = 1; distance < kWarpThreads; distance *= 2) {
    const ValueId longer = scope.compute(Op::add, {sum, read_lane(scope, sum, lane - distance)});
    sum = scope.select(scope.predicate({lane - distance}), longer, sum);
  }
  if (warps_ > 1) scope.add(ir::Store{{totals_, warp_of(scope), {lane - (kWarpThreads - 1)}}, sum});
  scope.add(ir::Barrier{});
  for (int warp = 0; warp + 1 < warps_; ++warp) {
    const ValueId longer = scope.compute(Op::add, {sum, scope.load({totals_, warp, {}}, 1)});
    sum = scope.select(scope.predicate({warp_of(scope) - 1 - warp}), longer, sum);
  }
  return scope.compute(Op::sub, {sum, value});
}

State BlockScan::sums_before(Scope& scope, const State& values) const {
  ValueId total = values[0];
  for (size_t k = 1; k < values.size(); ++k) total = scope.compute(Op::add, {total, values[k]});
  State sums = {sum_before(scope, total)};
  for (size_t k = 1; k < values.size(); ++k)
    sums.push_back(scope.compute(Op::add, {sums.back(), values[k - 1]}));
  return sums;
}

State ItemMemory::load(const Scope& scope, ir::Access access) const {
  State item;
  for (const int memory : parts) {
    access.memory = memory;
    item.push_back(scope.load(access, 1));
  }
  return item;
}

void ItemMemory::store(const Scope& scope, ir::Access access, const State& item) const {
  for (size_t part = 0; part < parts.size(); ++part) {
    access.memory = parts[part];
    scope.add(ir::Store{access, cast_to(scope, item[part], scope.kernel().memories[access.memory].dtype)});
  }
}

}  // namespace plait::passes
