// The strategy for any nest: pointwise work, reductions along rows and down columns, and transposes.
#include "passes/cost/vector_loops.h"
#include "passes/nest/coalesce_loops.h"
#include "passes/nest/split_reductions.h"
#include "passes/nest/unroll_loops.h"
#include "passes/strategies/generic/contract_sums.h"
#include "passes/strategies/generic/loop_choices.h"

namespace plait::passes {
namespace {

// What unrolling must gain, to be worth a kernel that serves one extent only.
constexpr double kMinGainOfPinning = 1.5;

std::optional<Nest> unroll_if_faster(const Nest& nest, double min_gain, const ir::Target& target,
                                     ir::SizeOracle& sizes) {
  const auto cost = [&](const Nest& form) {
    return choose_vector_loops(form, Estimates(form, sizes), target, sizes).cost;
  };
  std::optional<Nest> unrolled = unroll_short_reductions(nest, sizes);
  if (unrolled && min_gain * cost(*unrolled) < cost(nest)) return unrolled;
  return std::nullopt;
}

Nest unroll_where_it_pays(Nest nest, const ir::Target& target, ir::SizeOracle& sizes) {
  nest = unroll_thin_side(std::move(nest), sizes);
  nest = unroll_tiny_loops(std::move(nest), sizes);
  if (std::optional<Nest> unrolled = unroll_if_faster(nest, 1, target, sizes)) return *std::move(unrolled);

  if (const std::optional<PinnedSize> pin = find_size_to_pin(nest, sizes)) {
    ir::SizeOracle trial = sizes;  // so that a failed trial leaves no guard
    const std::optional<Nest> pinned = pin_size(nest, *pin, trial);
    if (!pinned) return nest;
    if (std::optional<Nest> unrolled = unroll_if_faster(*pinned, kMinGainOfPinning, target, trial)) {
      sizes = std::move(trial);
      return *std::move(unrolled);
    }
  }
  return nest;
}

}  // namespace

std::optional<NestPlan> plan_generic(const Nest& nest, const Request& request) {
  const ir::Target& target = request.target;
  NestPlan plan;
  const auto add = [&](const Nest& part) {
    LoopChoices choices = (target.is_gpu() ? choose_for_gpu : choose_for_cpu)(part, target, request.sizes);
    std::string summary = summarize(choices, target);
    plan.add(build_tree(std::move(choices), target), std::move(summary));
  };
  Nest rest = unroll_where_it_pays(target.is_gpu() ? nest : coalesce_padded_channels(nest, request.sizes),
                                   target, request.sizes);
  if (request.options.fast_products) rest = contract_sums(std::move(rest), request.sizes);
  while (std::optional<SplitNest> split = split_reductions(rest, target, request.sizes)) {
    add(split->chunks);
    plan.mark_partial(kIsSplit);
    rest = std::move(split->rest);
  }
  add(rest);
  return plan;
}

}  // namespace plait::passes
