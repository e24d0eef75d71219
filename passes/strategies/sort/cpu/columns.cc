// A short column is one network in registers. A longer one takes a bitonic sort: sorted blocks are merged in
// pairs by a stage that compares each place with its mirror image, and then by stages whose distance halves.
// Every comparison puts the first item at the lower place. So the fillers above the height never move, and
// comparisons among them are left out.
#include "passes/strategies/sort/cpu/columns.h"

#include <array>
#include <bit>

#include "ir/graph/sorting_network.h"
#include "passes/strategies/sort/cpu/counters.h"

namespace plait::passes {
namespace {

using ir::LoopKind, ir::Op;

constexpr int kMaxInRegisters = 16;
// So many vectors go through three stages between a load and a store.
constexpr int kGroup = 8;

}  // namespace

Columns::Columns(const Scope& task, const SortItems& items, int lanes, Expr height, int64_t highest)
    : items_(items),
      lanes_(lanes),
      height_(std::move(height)),
      capacity_(
          std::max<int64_t>(kGroup, static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(highest))))),
      memory_(static_cast<int>(task.kernel().memories.size())) {
  for (int word = 0; word < items.words(); ++word)
    task.add_memory(ir::Space::local, items.word(), capacity_ * lanes);
}

ir::Access Columns::at(const Expr& place, std::optional<ValueId> offset) const {
  return {.memory = memory_, .index = place * lanes_ + lane_among(lanes_), .offset = offset};
}

void Columns::put(const Scope& scope, const Expr& place, const State& item) const {
  items_.store(scope, at(place), item, lanes_);
}

State Columns::get(const Scope& scope, const Expr& place) const {
  return items_.load(scope, at(place), lanes_);
}

int Columns::cost(const SortItems& items, int64_t height) {
  const auto levels = static_cast<int>(std::bit_width(static_cast<uint64_t>(height)));
  return levels * levels * std::max(items.bytes() / 4, 1);
}

void Columns::sort(Scope& scope) const {
  if (height_.is_constant() && height_.constant_term() <= kMaxInRegisters)
    return sort_in_registers(scope, 0, static_cast<int>(height_.constant_term()));

  // The stages reach up to the next power of two.
  scope.repeat(LoopKind::serial, height_, min(2 * height_ + kGroup, capacity_),
               [&](Scope& inner, const Expr& place) { put(inner, place, items_.filler(inner, lanes_)); });
  scope.repeat(LoopKind::serial, 0, ceil_div(height_, kGroup),
               [&](Scope& inner, const Expr& block) { sort_in_registers(inner, block * kGroup, kGroup); });

  // Distances count elements of the buffer. Blocks of eight times the first distance are merged from their
  // halves.
  const auto has_two_halves = [&](Scope& inner, const State& distance) {
    const Counters n(inner);
    return n.less(n.mul(distance[0], n.of(kGroup / 2)), n.of(height_ * lanes_));
  };
  const auto has_stages_left = [&](Scope& inner, const State& distance) {
    const Counters n(inner);
    return n.less(n.of(lanes_), distance[0]);
  };
  // The last three may repeat a stage or two, which changes nothing.
  const auto run_next_stages = [&](Scope& inner, const State& distance) {
    const Counters n(inner);
    const ValueId next = n.max(n.shifted_right(distance[0], 3), n.of(lanes_));
    run_three_stages(inner, next, false);
    return State{next};
  };
  loop_while(scope, {Counters(scope).of(2 * Expr(lanes_))}, has_two_halves,
             [&](Scope& level, const State& first) {
               run_three_stages(level, first[0], true);
               loop_while(level, first, has_stages_left, run_next_stages);
               return State{Counters(level).add(first[0], first[0])};
             });
}

void Columns::sort_in_registers(const Scope& scope, const Expr& first, int count) const {
  std::vector<State> column;
  column.reserve(count);
  for (int place = 0; place < count; ++place) column.push_back(get(scope, first + place));
  for (const auto& [low, high] : ir::sorting_network(count)) items_.order(scope, column[low], column[high]);
  for (int place = 0; place < count; ++place) put(scope, first + place, column[place]);
}

// The stages at four times the distance, at twice, and at the distance itself. The places of a group differ
// only in those three bits.
void Columns::run_three_stages(Scope& scope, ValueId distance, bool mirrors) const {
  const Counters outer(scope);
  std::array<ValueId, kGroup> multiples{};
  for (int k = 0; k < kGroup; ++k) multiples[k] = outer.mul(distance, outer.of(k));
  const ValueId own_bits = multiples.back();
  const ValueId other_bits = scope.compute(Op::bit_not, {own_bits});
  const ValueId lower_bits = outer.sub(distance, outer.of(lanes_));
  const ValueId end = outer.sub(outer.of(height_ * lanes_), distance);

  const auto has_two_items = [&](Scope& inner, const State& first) {
    return Counters(inner).less(first[0], end);
  };
  loop_while(scope, {outer.of(0)}, has_two_items, [&](Scope& inner, const State& first) {
    const Counters n(inner);
    const ValueId upper = mirrors ? inner.compute(Op::bit_xor, {first[0], lower_bits}) : first[0];
    std::array<ir::Access, kGroup> places;
    for (int k = 0; k < kGroup; ++k)
      places[k] = at(0, n.add(k < kGroup / 2 ? first[0] : upper, multiples[k]));
    // The later stages sort the upper half whichever way round it is loaded.
    std::array<State, kGroup> group;
    for (int k = 0; k < kGroup; ++k)
      group[k] = items_.load(inner, places[mirrors && k >= kGroup / 2 ? k ^ (kGroup / 2 - 1) : k], lanes_);
    for (int step = kGroup / 2; step > 0; step /= 2) {
      for (int k = 0; k < kGroup; ++k) {
        if ((k & step) == 0) items_.order(inner, group[k], group[k + step]);
      }
    }
    for (int k = 0; k < kGroup; ++k) items_.store(inner, places[k], group[k], lanes_);
    // Counts on in the other bits: the carry runs through the group's own.
    const ValueId next = n.add(inner.compute(Op::bit_or, {first[0], own_bits}), n.of(lanes_));
    return State{inner.compute(Op::bit_and, {next, other_bits})};
  });
}

}  // namespace plait::passes
