#include "passes/plan_straight.h"

#include <utility>

#include "passes/fusion/fuse.h"
#include "passes/graph/blend_large_updates.h"
#include "passes/graph/decompose_transforms.h"
#include "passes/graph/factor_windows.h"
#include "passes/graph/rewrite_sorts.h"
#include "passes/graph/separate_windows.h"
#include "passes/graph/shorten_live_ranges.h"
#include "passes/graph/split_scatters.h"
#include "passes/graph/widen_scatters.h"
#include "passes/memory/order_launches.h"
#include "passes/plan_groups.h"

namespace plait::passes {

ir::Plan plan_straight(const ir::Graph& graph, const ir::Target& target, const Options& options,
                       ir::SizeOracle& sizes, ir::Graph& optimized, MayLeaveIn may_leave_in) {
  optimized = options.fuse ? blend_large_updates(graph, sizes) : graph;
  optimized = decompose_transforms(std::move(optimized), target, sizes);
  optimized = optimize(std::move(optimized), sizes);
  if (std::optional<ir::Graph> rewritten = rewrite_sorts(optimized, target, sizes))
    optimized = optimize(*std::move(rewritten), sizes);
  optimized = target.is_gpu() ? widen_scatters(std::move(optimized), sizes)
                              : split_scatters(std::move(optimized), sizes);
  if (!target.is_gpu()) optimized = factor_windows(std::move(optimized));
  if (options.fuse) optimized = separate_windows(std::move(optimized), target, sizes);
  optimized = shorten_live_ranges(std::move(optimized));
  verify(optimized);

  Fusion fusion = fuse(optimized, target, options.fuse, sizes);
  PlanBuilder builder(optimized, fusion.buffers);
  plan_groups(builder, std::move(fusion), optimized, graph, target, options, sizes);

  std::vector<Overwrite> overwrites = builder.overwrites();
  ir::Plan plan = builder.finish();
  order_launches(plan, overwrites, optimized, sizes);
  return write_in_place(std::move(plan), overwrites, optimized, sizes, may_leave_in);
}

}  // namespace plait::passes
