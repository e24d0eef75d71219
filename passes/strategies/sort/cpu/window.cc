// Each item of one window meets the mirror image of its place in the other. The winners are the items that
// come first, and they rise and then fall, so the stages of a bitonic merge put them in order. The next step
// waits only for the count of the winners, and not for those stages.
#include "passes/strategies/sort/cpu/window.h"

#include <algorithm>
#include <numeric>

#include "passes/strategies/sort/cpu/counters.h"

namespace plait::passes {
namespace {

using ir::Op;

// Shuffles within so many bytes of a vector are the cheapest.
constexpr int kSegmentBytes = 16;

State shuffled(const Scope& scope, const State& a, const State& b, const std::vector<int>& pattern) {
  State item;
  for (size_t word = 0; word < a.size(); ++word) item.push_back(scope.shuffle({a[word], b[word]}, pattern));
  return item;
}

// The stages whose distances lie within a vector, for two vectors at once. Before each, their lanes are dealt
// out so that the items to compare stand in the same lane of different vectors.
void merge_lanes(const Scope& scope, const SortItems& items, int lanes, State& a, State& b) {
  const int segment = std::min(lanes, kSegmentBytes / byte_size(items.word()));
  std::vector<int> places(2 * static_cast<size_t>(lanes));  // that the lanes of both stand for
  std::iota(places.begin(), places.end(), 0);
  const auto deal = [&](const std::vector<int>& sources) {
    const State first = shuffled(scope, a, b, {sources.begin(), sources.begin() + lanes});
    b = shuffled(scope, a, b, {sources.begin() + lanes, sources.end()});
    a = first;
    const std::vector<int> before = places;
    for (size_t lane = 0; lane < places.size(); ++lane) places[lane] = before[sources[lane]];
  };
  std::vector<int> sources(places.size());
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    for (int target = 0; target < 2 * lanes; ++target) {
      const int vector = target / lanes, lane = target % lanes, inside = lane % segment;
      // Whole segments change places, or else each interleaves a half of the one vector with that of the
      // other.
      sources[target] = distance >= segment
                            ? ((lane & distance) != 0 ? lanes : 0) + (lane & ~distance) + vector * distance
                            : inside % 2 * lanes + lane - inside + vector * segment / 2 + inside / 2;
    }
    deal(sources);
    items.order(scope, a, b);
  }
  for (int lane = 0; lane < 2 * lanes; ++lane) sources[places[lane]] = lane;
  deal(sources);
}

}  // namespace

ValueId merge_window(Scope& scope, const SortedRuns& runs, int memory, ValueId first, ValueId second,
                     ValueId to) {
  const SortItems& items = runs.items;
  const int lanes = runs.lanes, vectors = runs.window_vectors;
  const auto at = [&](ValueId start, int vector) {
    return ir::Access{.memory = memory, .index = vector * Expr(lanes) + lane_among(lanes), .offset = start};
  };
  std::vector<int> reversal(lanes);
  std::iota(reversal.rbegin(), reversal.rend(), 0);

  std::vector<State> window;
  const DType counts = items.word() == DType::i8 ? DType::u8 : items.word();  // which holds a window of 128
  ValueId taken = scope.constant({counts, 0}, lanes);
  for (int vector = 0; vector < vectors; ++vector) {
    const State own = items.load(scope, at(first, vector), lanes);
    State other = items.load(scope, at(second, vectors - 1 - vector), lanes);
    other = shuffled(scope, other, other, reversal);
    taken =
        scope.compute(Op::add, {taken, scope.compute(Op::cast, counts, {items.precedes(scope, other, own)})});
    window.push_back(items.first_of(scope, own, other));
  }
  const ValueId from_second = sum_of_lanes(scope, taken);

  for (int step = vectors / 2; step > 0; step /= 2) {
    for (int vector = 0; vector < vectors; ++vector) {
      if ((vector & step) == 0) items.order(scope, window[vector], window[vector + step]);
    }
  }
  for (int vector = 0; vector < vectors; vector += 2) {
    merge_lanes(scope, items, lanes, window[vector], window[vector + 1]);
    for (const int own : {vector, vector + 1}) items.store(scope, at(to, own), window[own], lanes);
  }
  return from_second;
}

}  // namespace plait::passes
