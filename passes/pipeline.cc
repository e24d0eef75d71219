#include "passes/pipeline.h"

#include <absl/container/flat_hash_map.h>

#include "passes/fusion/attribute.h"
#include "passes/fusion/build_nest.h"
#include "passes/fusion/fuse.h"
#include "passes/graph/drop_dead_nodes.h"
#include "passes/graph/fold_constants.h"
#include "passes/graph/fold_views.h"
#include "passes/graph/merge_common_nodes.h"
#include "passes/graph/relax_arithmetic.h"
#include "passes/graph/sink_lookups.h"
#include "passes/graph/split_scatters.h"
#include "passes/graph/widen_halves.h"
#include "passes/memory/order_launches.h"
#include "passes/memory/reuse_buffers.h"
#include "passes/plan_builder.h"
#include "passes/strategies/strategy.h"

namespace plait::passes {
namespace {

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
  // Equal nests are planned once, but for scans and sorts, whose nests do not say all that they do.
  absl::flat_hash_map<std::tuple<KernelKind, const ir::Node*, Nest>, LoweredPlan> planned;
  for (auto group = fusion.groups.rbegin(); group != fusion.groups.rend(); ++group) {
    BoundNest bound = build_nest(optimized, fusion, *group, sizes);
    const Request request{group->kind, target, options, sizes, bound.ordering ? &*bound.ordering : nullptr};
    const auto [entry, is_new] = planned.try_emplace(
        {group->kind, bound.ordering ? bound.ordering->node : nullptr, std::move(bound.nest)});
    if (is_new)
      entry->second = builder.add_kernels(plan_nest(std::get<Nest>(entry->first), request), request);
    attribute(builder.add_launches(entry->second, std::move(bound), group->reason), entry->second.plan,
              *group, fusion, optimized, graph);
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
