#include "passes/pipelines/tiles.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "passes/cost/prices.h"
#include "passes/fusion/products.h"

namespace plait::passes {
namespace {

// A thread's scratch memory, as a multiple of the second cache.
constexpr double kMaxFootprint = 16;
// Where an extent is a parameter, the first tile that is tried.
constexpr int64_t kLargestTile = 1 << 16;
// Tiles along the vector loop are whole steps.
constexpr int64_t kWidestStep = 64;
// A product's register tiles take several rows at once, and a convolution stages those around them too. So a
// tile costs about as much as if it had so many more.
constexpr double kRowsWastedByProduct = 2;
// Cores start late and run unevenly, so they finish about this part of a task apart.
constexpr double kSlackInTasks = 0.5;

double extent_of(const Group& group, int loop) { return group.loops.iterations(VariableSet::of(loop)); }

}  // namespace

// Over so many iterations of each root loop.
double TileChooser::work_of(const Group& group, std::span<const double> counts) const {
  const VariableSet roots = group.loops.roots();
  const std::optional<int> along = group.vector_loop();
  const int rows = group.product ? along.value_or(0) - 1 : -1;
  const auto iterations = [&](VariableSet loops) {
    double total = group.loops.iterations(loops - roots);
    for (const int loop : loops& roots) total *= counts[loop] + (loop == rows ? kRowsWastedByProduct : 0);
    return total;
  };
  double work = 0;
  for (const auto& [loops, cost] : group.work) work += cost * iterations(loops);
  // A vector holds half as many elements of 64 bits.
  if (!group.stores.empty() && byte_size(graph_[group.stores[0].node].dtype) > 4) work *= 2;
  if (along) work += kRow * (iterations(VariableSet::below(*along)) + 4);
  for (const VariableSet operand : group.packed_operands)
    work += kPacking * iterations(operand) * std::ceil(iterations(roots - operand) / kProductBlock);
  return work;
}

double TileChooser::cost_alone(int id) const {
  const Group& group = fusion_.groups[id];
  std::vector<double> extents;
  for (const int loop : group.loops.roots()) extents.push_back(extent_of(group, loop));
  return work_of(group, extents) + kLaunch;
}

TileChooser::Estimate TileChooser::estimate(const Pipeline& pipeline) const {
  const Group& last = fusion_.groups[pipeline.members[0].group];
  // A last tile that is not full costs only what it holds.
  double tasks = 1;
  double full_tiles = 1;
  for (const int loop : last.loops.roots()) {
    if (pipeline.tile[loop] == 0) continue;
    const double tiles = extent_of(last, loop) / static_cast<double>(pipeline.tile[loop]);
    tasks *= std::ceil(tiles);
    full_tiles *= std::max(tiles, 1.0);
  }
  Estimate result;
  for (const Member& member : pipeline.members) {
    const Group& group = fusion_.groups[member.group];
    absl::InlinedVector<double, 4> counts;
    for (const int loop : group.loops.roots()) {
      const std::optional<Reach> reach = pipeline.tiled(member.loops[loop]);
      counts.push_back(
          std::min(extent_of(group, loop),
                   reach ? static_cast<double>(reach->count(pipeline.tile[reach->loop])) : INFINITY));
    }
    result.work += full_tiles * work_of(group, counts);
  }
  std::vector<double> live(pipeline.members.size());
  double staged = 0;
  for (const StagedValue& value : pipeline.staged) {
    double bytes = byte_size(graph_[value.node].dtype);
    for (size_t axis = 0; axis < value.loops.size(); ++axis) {
      const int64_t capacity = pipeline.capacity(value, axis);
      bytes *= capacity > 0 ? static_cast<double>(capacity) : INFINITY;
    }
    staged += bytes;
    for (int member = value.last_reader; member <= &pipeline.member(value.producer) - pipeline.members.data();
         ++member)
      live[member] += bytes;
  }
  result.footprint = std::ranges::max(live);
  const double cost = result.work + full_tiles * staged * price_per_staged_byte(result.footprint, caches_);
  const double threads = std::clamp(cost / ir::kAdditionsPerThread, 1.0, static_cast<double>(cores_));
  const double rounds = std::ceil(tasks / threads) + (threads > 1 ? kSlackInTasks : 0);
  result.total = cost * rounds * threads / tasks + kLaunch;
  return result;
}

// Of the sizes 1, 2, 3, 4, 6, 8, 12 ... times the loop's multiple. They are then evened out, so that no last
// tile is nearly empty.
std::optional<int64_t> TileChooser::next_smaller(const Pipeline& pipeline, int loop) const {
  const Member& member = pipeline.members[0];
  const Group& group = fusion_.groups[member.group];
  if (!member.loops[loop]) return std::nullopt;
  const int64_t unit = std::lcm(member.multiples[loop], loop == group.vector_loop() ? kWidestStep : 1);
  const auto extent = static_cast<int64_t>(extent_of(group, loop));
  const int64_t units = ((pipeline.tile[loop] > 0 ? pipeline.tile[loop] : extent) + unit - 1) / unit;
  if (units <= 1) return std::nullopt;
  const auto power = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(units - 1)));
  const int64_t size = unit * (power * 3 / 2 < units ? power * 3 / 2 : power);
  if (!group.loops.extent(loop).is_constant()) return size;
  const int64_t tiles = (extent + size - 1) / size;
  return ((extent + tiles - 1) / tiles + unit - 1) / unit * unit;
}

// It shrinks the tile step by step, each time along the loop where that adds the least work for the memory
// that it frees, and keeps the best tile on that path.
std::optional<double> TileChooser::choose(Pipeline& pipeline) const {
  const Group& last = fusion_.groups[pipeline.members[0].group];
  pipeline.tile.assign(last.loops.roots().size(), 0);
  for (const int loop : last.loops.roots()) {
    if (!pipeline.members[0].loops[loop] || last.loops.extent(loop).is_constant()) continue;
    const auto covering = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(extent_of(last, loop))));
    const int64_t unit =
        std::lcm(pipeline.members[0].multiples[loop], loop == last.vector_loop() ? kWidestStep : 1);
    pipeline.tile[loop] = (std::min(covering, kLargestTile) + unit - 1) / unit * unit;
  }
  std::optional<double> best;
  std::vector<int64_t> best_tile;
  for (Estimate now = estimate(pipeline); std::isfinite(now.footprint);) {
    const bool fits = now.footprint <= kMaxFootprint * static_cast<double>(caches_.level2);
    if (fits && now.total < best.value_or(INFINITY))
      std::tie(best, best_tile) = std::pair(now.total, pipeline.tile);
    if (best && now.work > *best) break;
    std::optional<std::tuple<double, int, int64_t, Estimate>> step;
    for (const int loop : last.loops.roots()) {
      const std::optional<int64_t> size = next_smaller(pipeline, loop);
      if (!size) continue;
      const int64_t before = std::exchange(pipeline.tile[loop], *size);
      const Estimate next = estimate(pipeline);
      pipeline.tile[loop] = before;
      const double price =
          std::max(next.work - now.work, 0.0) / std::max(std::log(now.footprint / next.footprint), 1e-3);
      if (!step || price < std::get<0>(*step) * (1 - 1e-6) - 1) step = {price, loop, *size, next};
    }
    if (!step) break;
    pipeline.tile[std::get<1>(*step)] = std::get<2>(*step);
    now = std::get<3>(*step);
  }
  pipeline.tile = std::move(best_tile);
  return best;
}

}  // namespace plait::passes
