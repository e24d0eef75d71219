#include "passes/pipeline.h"

#include "ir/plan/steps.h"
#include "passes/fusion/fuse.h"
#include "passes/graph/blend_large_updates.h"
#include "passes/graph/drop_dead_nodes.h"
#include "passes/graph/drop_markers.h"
#include "passes/graph/factor_windows.h"
#include "passes/graph/fold_constants.h"
#include "passes/graph/fold_views.h"
#include "passes/graph/merge_common_nodes.h"
#include "passes/graph/relax_arithmetic.h"
#include "passes/graph/shorten_live_ranges.h"
#include "passes/graph/sink_lookups.h"
#include "passes/graph/split_scatters.h"
#include "passes/graph/widen_halves.h"
#include "passes/memory/order_launches.h"
#include "passes/memory/reuse_buffers.h"
#include "passes/plan_groups.h"

namespace plait::passes {
namespace {

void allow_tf32(ir::Plan& plan) {
  for (ir::Launch& launch : plan.launches) {
    auto* product = launch.call ? std::get_if<ir::MatrixProduct>(&launch.call->routine) : nullptr;
    if (product != nullptr) product->in_tf32 = product->operand_dtype == DType::f32;
  }
}

}  // namespace

ir::Graph as_computed(ir::Graph graph, const ir::Target& target, const Options& options) {
  return options.fast_math ? relax_arithmetic(std::move(graph), target) : std::move(graph);
}

ir::Graph optimize(ir::Graph graph, ir::SizeOracle& sizes) {
  ir::Graph result = widen_halves(drop_markers(std::move(graph), ir::Op::stop_gradient));
  result = fold_views(std::move(result), sizes);
  result = sink_lookups(std::move(result), sizes);
  result = fold_constants(std::move(result));
  result = merge_common_nodes(std::move(result));
  if (std::ranges::count(result.nodes, ir::Op::barrier, &ir::Node::op) > 0)
    result = sink_lookups(fold_views(drop_markers(std::move(result), ir::Op::barrier), sizes), sizes);
  return drop_dead_nodes(std::move(result));
}

ir::Plan build_plan(const ir::Graph& graph, const ir::Target& target, const Options& options,
                    ir::SizeOracle& sizes, ir::Graph* fused) {
  ir::Graph optimized = as_computed(graph, target, options);
  if (options.fuse) optimized = blend_large_updates(std::move(optimized), sizes);
  optimized = split_scatters(optimize(std::move(optimized), sizes), target, sizes);
  if (!target.is_gpu()) optimized = factor_windows(std::move(optimized));
  optimized = shorten_live_ranges(std::move(optimized));
  verify(optimized);

  Fusion fusion = fuse(optimized, target, options.fuse, sizes);
  PlanBuilder builder(optimized, fusion.buffers);
  plan_groups(builder, std::move(fusion), optimized, graph, target, options, sizes);

  std::vector<Overwrite> overwrites = builder.overwrites();
  ir::Plan plan = builder.finish();
  order_launches(plan, overwrites, optimized, sizes);
  plan = write_in_place(std::move(plan), overwrites, optimized, sizes);
  plan.steps = ir::launches_in_order(plan);
  plan = reuse_buffers(std::move(plan));
  if (options.fast_products) allow_tf32(plan);
  plan.guards = sizes.guards();
  verify(plan);
  if (fused != nullptr) *fused = std::move(optimized);
  return plan;
}

}  // namespace plait::passes
