// How a GPU computes attention. For many queries, a block takes a tile of them through the keys a tile at a
// time, so the scores are never in more than registers and shared memory.
#include <absl/strings/str_cat.h>

#include "passes/lower/kernel_name.h"
#include "passes/strategies/attention/gpu_decoding.h"
#include "passes/strategies/attention/tensor_cores.h"
#include "passes/strategies/attention/weighting.h"
#include "passes/strategies/gpu_tiles.h"

namespace plait::passes {
namespace {

// A thread has the same queries in its tile of scores as in its tile of results, and shares them with the
// threads beside it, which are in its warp.
void add_tiled_attention(NestPlan& plan, const Weighting& weighting, const ir::Target& target,
                         ir::SizeOracle& sizes) {
  const Attention& parts = weighting.attention;
  const DType dtype = parts.nest.values[parts.value].dtype;
  GpuTiles tiles(parts.nest, dtype, sizes);
  ir::Schedule& schedule = tiles.schedule();
  TiledLoops queries = tiles.covering(VariableSet::of(parts.queries.value()));
  const TiledLoops keys{VariableSet::of(parts.keys), kTileThreadsAcross * kTileLanes};
  const TiledLoops width = tiles.covering(parts.width);
  // Fewer queries of f64 leave room in shared memory for their weights.
  if (dtype == DType::f64) queries.tile = std::min(queries.tile, kSmallTile);
  const auto blocks_each = [&] {
    return tiles.iterations(parts.batch) * tiles.count_tiles(queries) * tiles.count_tiles(width) /
           target.multiprocessors;
  };
  while (queries.tile > kSmallTile &&
         blocks_each() < (queries.tile > kMediumTile ? kEnoughBlocks : kFewBlocks))
    queries.tile /= 2;
  // The keys again, as the depth of the second product.
  const TiledLoops steps{keys.loops, queries.tile > kMediumTile ? kShortStep : kLongStep};

  tree::Body block;
  for (const Attention::Dot& dot : parts.dots)
    block.emplace_back(
        tiles.stage_dot({dot.value, dot.query, dot.key, queries.loops}, queries, keys, dot.depth));
  const int scores = schedule.add_buffer({ir::Space::local, dtype, {{keys.loops, keys.per_thread()}}});
  tree::Body weights = inside({tiles.own_rows(queries)},
                              weighting.take_in_block(scores, tiles.own_columns(keys),
                                                      tiles.own_columns(keys), tiles.own_columns(width)));
  std::optional<int> weighted;
  std::vector<tree::Loop> results = {tiles.own_rows(queries)};
  if (parts.values) {
    weights = {tree::Stage{weighting.weights, tiles.add_shared(queries, keys), false, std::move(weights)}};
    weights = std::move(weights) +
              inside({steps.over_tiles(tree::Loop::Kind::tiles)},
                     tree::Body{tiles.stage_operand(*parts.values, width, steps)} +
                         tiles.multiply({parts.value, weighting.weights, *parts.values, queries.loops},
                                        queries, width, keys.loops));
    weighted = tiles.add_registers(queries, width);
    results.push_back(tiles.own_columns(width));
  }

  std::vector<tree::Loop> over_keys;
  for (const int variable : parts.around_keys) over_keys.push_back({.variables = VariableSet::of(variable)});
  over_keys.push_back(parts.visible_keys(keys.tile, keys.tile));
  const tree::Body sums =
      weighting.accumulate({ir::Space::local, dtype, {{queries.loops, queries.per_thread()}}}, weighted,
                           schedule, inside(std::move(over_keys), std::move(block) + std::move(weights)));
  schedule.body = for_each_block(parts.batch, queries, width,
                                 sums + inside(std::move(results), {all_stores(parts.nest)}));
  plan.add(std::move(schedule),
           absl::StrCat(parts.in_words(), " in tiles of ", queries.tile, " queries and ", keys.tile,
                        " keys in shared memory", weighting.statistics ? ", with a running softmax" : ""));
}

}  // namespace

std::optional<NestPlan> plan_gpu_attention(const Nest& nest, const Request& request) {
  std::optional<Attention> attention = find_attention(nest, request.sizes);
  if (!attention) return std::nullopt;
  if (attention->takes_single_queries(request.sizes)) return plan_decoding(*attention, request);
  NestPlan plan;
  if (!add_tensor_core_attention(plan, nest, *attention, request))
    add_tiled_attention(plan, spell_out_weights(*std::move(attention), request.target, request.sizes),
                        request.target, request.sizes);
  plan.launches.back().name = name_for(nest);
  return plan;
}

}  // namespace plait::passes
