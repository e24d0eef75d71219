// How a GPU computes attention. For many queries, a block takes a tile of them through the keys a tile at a
// time, so the scores are never in more than registers and shared memory.
#include <absl/strings/str_cat.h>

#include "passes/lower/kernel_name.h"
#include "passes/strategies/attention/attention.h"
#include "passes/strategies/attention/gpu_decoding.h"
#include "passes/strategies/gpu_tiles.h"

namespace plait::passes {
namespace {

// A thread has the same queries in its tile of scores as in its tile of results, and shares them with the
// threads beside it, which are in its warp.
void add_tiled_attention(NestPlan& plan, const OnlineSoftmax& softmax, ir::SizeOracle& sizes) {
  const Attention& parts = softmax.attention;
  const DType dtype = parts.nest.values[parts.value].dtype;
  GpuTiles tiles(parts.nest, dtype, sizes);
  ir::Schedule& schedule = tiles.schedule();
  TiledLoops queries = tiles.covering(VariableSet::of(parts.queries.value()));
  const TiledLoops keys{VariableSet::of(parts.keys), kTileThreadsAcross * kTileLanes};
  const TiledLoops width = tiles.covering(VariableSet::of(parts.width));
  // Fewer queries of f64 leave room in shared memory for their weights.
  if (dtype == DType::f64) queries.tile = std::min(queries.tile, kSmallTile);
  const auto blocks = [&] {
    return tiles.iterations(parts.batch) * tiles.count_tiles(queries) * tiles.count_tiles(width);
  };
  while (queries.tile > kSmallTile && blocks() < (queries.tile > kMediumTile ? kEnoughBlocks : kFewBlocks))
    queries.tile /= 2;
  // The keys again, as the depth of the second product.
  const TiledLoops steps{keys.loops, queries.tile > kMediumTile ? kShortStep : kLongStep};

  const int scores = schedule.add_buffer({ir::Space::local, dtype, {{keys.loops, keys.per_thread()}}});
  const tree::Body weights = {
      tiles.stage_dot({parts.dot, parts.query, parts.key, queries.loops}, queries, keys, parts.depth),
      tree::Stage{softmax.weights, tiles.add_shared(queries, keys), false,
                  inside({tiles.own_rows(queries)},
                         softmax.take_in_block(scores, tiles.own_columns(keys), tiles.own_columns(keys),
                                               tiles.own_columns(width)))}};
  const tree::Body mix =
      inside({steps.over_tiles(tree::Loop::Kind::tiles)},
             tree::Body{tiles.stage_operand(parts.values, width, steps)} +
                 tiles.multiply({parts.value, softmax.weights, parts.values, queries.loops}, queries, width,
                                keys.loops));
  tree::Loop key_tiles = keys.over_tiles(tree::Loop::Kind::tiles);
  key_tiles.limit = parts.hidden_from;
  const tree::Body sums = {
      softmax.accumulate({ir::Space::local, dtype, {{queries.loops, queries.per_thread()}}},
                         tiles.add_registers(queries, width), schedule, inside({key_tiles}, weights + mix))};
  schedule.body = tiles.for_each_block(
      parts.batch, queries, width,
      sums + inside({tiles.own_rows(queries), tiles.own_columns(width)}, {all_stores(parts.nest)}));
  plan.add(std::move(schedule), absl::StrCat("attention in tiles of ", queries.tile, " queries and ",
                                             keys.tile, " keys in shared memory, with a running softmax"));
}

}  // namespace

std::optional<NestPlan> plan_gpu_attention(const Nest& nest, const Request& request) {
  std::optional<Attention> attention = find_attention(nest, request.sizes);
  if (!attention) return std::nullopt;
  if (!attention->queries || request.sizes.is_at_most(nest.extents[*attention->queries], kTinyExtent))
    return plan_decoding(*attention, request);
  NestPlan plan;
  add_tiled_attention(plan, spell_out_softmax(*std::move(attention), request.sizes), request.sizes);
  plan.launches.back().name = name_for(nest);
  return plan;
}

}  // namespace plait::passes
