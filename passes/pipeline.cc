#include "passes/pipeline.h"

#include <absl/container/flat_hash_map.h>

#include "passes/cpu_contractions.h"
#include "passes/fusion/attribute.h"
#include "passes/fusion/build_nest.h"
#include "passes/fusion/fuse.h"
#include "passes/gpu_contractions.h"
#include "passes/graph/drop_dead_nodes.h"
#include "passes/graph/fold_constants.h"
#include "passes/graph/fold_views.h"
#include "passes/graph/merge_common_nodes.h"
#include "passes/graph/relax_arithmetic.h"
#include "passes/graph/sink_lookups.h"
#include "passes/graph/split_scatters.h"
#include "passes/graph/widen_halves.h"
#include "passes/lower/lower.h"
#include "passes/memory/order_launches.h"
#include "passes/memory/reuse_buffers.h"
#include "passes/nest/coalesce_loops.h"
#include "passes/nest/contract_sums.h"
#include "passes/nest/split_divided_loops.h"
#include "passes/nest/split_reductions.h"
#include "passes/nest/unroll_loops.h"
#include "passes/ordering/scan.h"
#include "passes/ordering/sort.h"
#include "passes/plan_builder.h"
#include "passes/schedule/schedule_cpu.h"
#include "passes/schedule/schedule_gpu.h"
#include "passes/schedule/schedule_scatter.h"
#include "passes/schedule/summarize.h"
#include "passes/schedule/vector_loops.h"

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

// The order of its loops is part of its meaning, so no pass reshapes them.
NestLaunches launch_of_scatter(Nest nest, const ir::Target& target, PlanBuilder& plan,
                               ir::SizeOracle& sizes) {
  const Schedule schedule = schedule_scatter(nest, target, sizes);
  NestLaunches result;
  result.launches.emplace_back(plan.add_kernel(nest, lower(nest, schedule), sizes)).schedule =
      summarize(nest, schedule);
  result.memories = std::move(nest.memories);
  return result;
}

NestLaunches launches_for(Nest nest, const ir::Target& target, const Options& options, PlanBuilder& plan,
                          ir::SizeOracle& sizes) {
  if (is_scatter(nest)) return launch_of_scatter(std::move(nest), target, plan, sizes);
  NestLaunches result;
  const auto launch = [&](const Nest& part) -> ir::Launch& {
    const Schedule schedule =
        target.is_gpu() ? schedule_for_gpu(part, target, sizes) : schedule_for_cpu(part, target, sizes);
    ir::Launch& added = result.launches.emplace_back(plan.add_kernel(part, lower(part, schedule), sizes));
    added.schedule = summarize(part, schedule);
    return added;
  };
  nest = split_divided_loops(std::move(nest), sizes);
  nest = coalesce_loops(std::move(nest), sizes);
  nest = pin_thin_side(std::move(nest), sizes);
  if (target.is_gpu()) {
    const auto plainly = [&](Nest part) {
      return launches_for(std::move(part), target, options, plan, sizes);
    };
    if (auto launches = launch_gpu_contraction(nest, plan, sizes, plainly)) return *std::move(launches);
  }
  if (target.is_gpu() || !launch_cpu_contraction(nest, target, plan, sizes, result.launches)) {
    nest = unroll_where_it_pays(std::move(nest), target, sizes);
    if (options.fast_products) nest = contract_sums(std::move(nest), sizes);
    while (std::optional<SplitNest> split = split_reductions(nest, target, sizes)) {
      launch(split->chunks).reason = kIsSplit;
      nest = std::move(split->rest);
    }
    launch(nest);
  }
  result.overwrites = find_overwrites(nest);
  result.memories = std::move(nest.memories);
  return result;
}

NestLaunches launches_for_ordering(const ir::Node& node, const Group& group, Nest nest,
                                   const ir::Target& target, PlanBuilder& plan, ir::SizeOracle& sizes) {
  if (const auto* scan = std::get_if<ir::Scan>(&node.attributes))
    return scan_launches(lines_of(std::move(nest), group, scan->axis, sizes), scan->combiner, target, plan,
                         sizes);
  return sort_launches(lines_of(std::move(nest), group, node.rank() - 1, sizes), node.shape.back(),
                       node.as<ir::Sorting>().descending, target, plan, sizes);
}

void allow_tf32(ir::Plan& plan) {
  for (ir::Kernel& kernel : plan.kernels) {
    if (kernel.library_call) kernel.library_call->in_tf32 = kernel.library_call->operand_dtype == DType::f32;
  }
}

}  // namespace

ir::Graph as_computed(ir::Graph graph, const ir::Target& target, const Options& options) {
  return options.fast_math ? relax_arithmetic(std::move(graph), target) : std::move(graph);
}

ir::Graph optimize(ir::Graph graph, ir::SizeOracle& sizes) {
  ir::Graph result = widen_halves(std::move(graph));
  result = fold_views(std::move(result), sizes);
  result = sink_lookups(std::move(result), sizes);
  result = fold_constants(std::move(result));
  result = merge_common_nodes(std::move(result));
  return drop_dead_nodes(std::move(result));
}

ir::Plan build_plan(const ir::Graph& graph, const ir::Target& target, const Options& options,
                    ir::SizeOracle& sizes, ir::Graph* fused) {
  ir::Graph optimized = split_scatters(optimize(as_computed(graph, target, options), sizes), target, sizes);
  verify(optimized);
  const Fusion fusion = fuse(optimized, target, options.fuse, sizes);

  PlanBuilder builder(optimized, fusion.buffers);
  absl::flat_hash_map<Nest, NestLaunches> scheduled;
  for (auto group = fusion.groups.rbegin(); group != fusion.groups.rend(); ++group) {
    BoundNest bound = build_nest(optimized, fusion, *group, sizes);
    const auto add = [&](const NestLaunches& launches) {
      attribute(builder.add_launches(launches, std::move(bound), group->reason), launches.copied_operands,
                *group, fusion, optimized, graph);
    };
    if (group->ordering) {
      add(launches_for_ordering(optimized[*group->ordering], *group, std::move(bound.nest), target, builder,
                                sizes));
      continue;
    }
    const auto [entry, is_new] = scheduled.try_emplace(std::move(bound.nest));
    if (is_new) entry->second = launches_for(entry->first, target, options, builder, sizes);
    add(entry->second);
  }

  std::vector<Overwrite> overwrites = builder.overwrites();
  ir::Plan plan = builder.finish();
  order_launches(plan, overwrites, optimized, sizes);
  plan = write_in_place(std::move(plan), overwrites, optimized, sizes);
  plan = reuse_buffers(std::move(plan));
  if (options.fast_products) allow_tf32(plan);
  plan.guards = sizes.guards();
  verify(plan);
  if (fused != nullptr) *fused = std::move(optimized);
  return plan;
}

}  // namespace plait::passes
