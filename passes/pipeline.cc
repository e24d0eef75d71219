#include "passes/pipeline.h"

#include <algorithm>
#include <utility>

#include "ir/graph/graph_verifier.h"
#include "ir/graph/regions.h"
#include "ir/plan/steps.h"
#include "passes/complex/split_complex.h"
#include "passes/control/plan_regions.h"
#include "passes/graph/drop_dead_nodes.h"
#include "passes/graph/drop_markers.h"
#include "passes/graph/fold_constants.h"
#include "passes/graph/fold_views.h"
#include "passes/graph/merge_common_nodes.h"
#include "passes/graph/pack_loop_weights.h"
#include "passes/graph/relax_arithmetic.h"
#include "passes/graph/sink_lookups.h"
#include "passes/graph/widen_halves.h"
#include "passes/memory/mark_unaliased.h"
#include "passes/memory/reuse_buffers.h"
#include "passes/plan_straight.h"

namespace plait::passes {
namespace {

void allow_tf32(ir::Plan& plan) {
  for (ir::Launch& launch : plan.launches) {
    auto* product = launch.call ? std::get_if<ir::MatrixProduct>(&launch.call->routine) : nullptr;
    if (product != nullptr) product->in_tf32 = product->operand_dtype == ir::DType::f32;
  }
}

// A region has a node for each input, even one that has fallen out of use.
ir::Graph with_all_inputs(const ir::Graph& before, ir::Graph after) {
  std::vector<bool> has_node(before.input_count);
  for (const ir::Node& node : after.nodes) {
    if (node.op == ir::Op::input) has_node[node.as<ir::Input>().index] = true;
  }
  for (const ir::Node& node : before.nodes) {
    if (node.op == ir::Op::input && !has_node[node.as<ir::Input>().index]) after.add(node);
  }
  return after;
}

}  // namespace

ir::Graph as_computed(ir::Graph graph, const ir::Target& target, const Options& options) {
  graph = split_complex(std::move(graph));
  if (!options.fast_math) return graph;
  const auto relax_region = [&](ir::Graph region) {
    return with_all_inputs(region, as_computed(region, target, options));
  };
  return relax_arithmetic(change_regions(std::move(graph), relax_region), target);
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
  const ir::Graph computed = as_computed(graph, target, options);
  ir::Graph optimized;
  ir::Plan plan;
  if (has_several_results(computed) || measured_size_count(computed) > 0) {
    plan = plan_regions(target.is_gpu() ? computed : pack_loop_weights(computed), target, options, sizes,
                        optimized);
  } else {
    plan = plan_straight(computed, target, options, sizes, optimized);
    plan.steps = ir::launches_in_order(plan);
  }
  plan = reuse_buffers(std::move(plan));
  if (target.is_gpu()) plan = mark_unaliased(std::move(plan), computed);
  if (options.fast_products) allow_tf32(plan);
  plan.guards = sizes.guards();
  verify(plan);
  if (fused != nullptr) *fused = std::move(optimized);
  return plan;
}

}  // namespace plait::passes
