#include "passes/strategies/attention/gpu_decoding.h"

#include <algorithm>

#include <absl/strings/str_cat.h>

#include "passes/nest/split_reductions.h"
#include "passes/strategies/generic/loop_choices.h"
#include "passes/strategies/gpu_tiles.h"

namespace plait::passes {
namespace {

constexpr int kBlockThreads = 256;
constexpr int kWarpSize = 32;
// The rows of a block meet one after another, so there should not be many.
constexpr int kMinRowThreads = 16;
constexpr int64_t kChunkKeys = 128;
constexpr double kEnoughQueries = 512;

// If few queries would leave the GPU idle, the keys that one block should take. Nothing depends on the number
// of keys if that is a size, so that the same kernels serve a cache as it grows.
std::optional<int64_t> keys_for_a_block(const Attention& attention, ir::SizeOracle& sizes) {
  const Nest& nest = attention.nest;
  const VariableSet queries = nest.values[attention.value].variables - attention.width;
  const bool are_few_keys =
      nest.extents[attention.keys].as_constant().value_or(2 * kChunkKeys) < 2 * kChunkKeys;
  if (are_few_keys || estimate_iterations(nest, queries, sizes) >= kEnoughQueries) return std::nullopt;
  return kChunkKeys;
}

// For the nest of an Attention, or of the chunks that it was split into.
LoopChoices choose_loops(const Nest& nest, int width_loop, ir::SizeOracle& sizes) {
  const auto first_of = [&](ir::Combiner combiner) {
    const auto found = std::ranges::find_if(nest.values, [&](const Nest::Value& value) {
      return value.is_loop() && value.reduction.combiner == combiner;
    });
    return static_cast<Nest::ValueId>(found - nest.values.begin());
  };
  const Nest::ValueId dot = first_of(ir::Combiner::dot);
  const Nest::ValueId mix = first_of(ir::Combiner::softmax_dot);
  const Nest::ValueId values = nest.values[mix].operands[1];
  const int key_loop = nest.values[mix].reduction.loops.first();
  const VariableSet results = nest.values[mix].variables;
  const VariableSet depth = VariableSet::of(nest.values[dot].reduction.loops.last());
  const VariableSet width = VariableSet::of(width_loop);
  LoopChoices choices(nest);

  const double longer =
      std::max(estimate_iterations(nest, depth, sizes), estimate_iterations(nest, width, sizes));
  choices.lane_threads = longer > kMinRowThreads * kTileLanes ? kWarpSize : kMinRowThreads;
  choices.row_threads = kBlockThreads / choices.lane_threads;
  const auto lie_along = [&](VariableSet loop, Nest::ValueId value) {
    const bool has_vectors = has_vector_loads(nest, value, loop, sizes);
    choices.loops[loop.first()] = {
        .lanes = kTileLanes, .threads = BlockAxis::lanes, .interleaved = !has_vectors};
  };
  lie_along(depth, dot);
  lie_along(width, values);
  choices.loops[width_loop].block = choices.step(width_loop);

  // Unrolled, the loads of all of a row's keys can be in flight at once.
  LoopChoice& keys = choices.loops[key_loop];
  keys.threads = BlockAxis::rows;
  if (const std::optional<int64_t> count = longest(nest.extents[key_loop]).as_constant();
      count && *count <= kChunkKeys)
    keys.max_steps = (*count + choices.row_threads - 1) / choices.row_threads;

  // The heads that share keys are adjacent, so they run at one time, and all but one find them in the cache.
  for (const VariableSet loops : {(results - width) & nest.values[values].variables,
                                  results - width - nest.values[values].variables, width}) {
    for (const int variable : loops) choices.tasks.push_back(variable);
  }
  return choices;
}

}  // namespace

NestPlan plan_decoding(const Attention& attention, const Request& request) {
  NestPlan plan;
  const auto add = [&](const Nest& nest) {
    LoopChoices choices = choose_loops(nest, attention.width.last(), request.sizes);
    std::string summary =
        absl::StrCat("attention for one query a block, where each of ", choices.row_threads, " rows of ",
                     choices.lane_threads, " threads keeps a running softmax of its keys");
    plan.add(build_tree(std::move(choices), request.target), std::move(summary));
  };
  if (const std::optional<int64_t> chunk = keys_for_a_block(attention, request.sizes)) {
    SplitNest split = split_outermost_loop(attention.nest, attention.value, *chunk, request.sizes);
    add(split.chunks);
    plan.mark_partial(kIsSplit);
    plan.add_rest(std::move(split.rest), request);
  } else {
    add(attention.nest);
  }
  return plan;
}

}  // namespace plait::passes
