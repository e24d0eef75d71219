#include "passes/strategies/pipeline/sequence.h"

#include <algorithm>
#include <memory>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

namespace plait::passes {
namespace {

// The range of the outermost variable of the window's position. Passes may have split or joined the loops
// there.
std::optional<tree::Produce::Range> range_in(const Nest& nest, const Nest::Window& window,
                                             const NestSequence::Range& range, const ir::Bounds& bounds,
                                             ir::SizeOracle& sizes) {
  const std::optional<int> variable = window.variable();
  if (!variable || !parallel_loops(nest).contains(*variable)) return std::nullopt;
  const int64_t step = window.position.coefficient(*variable).value().constant_term();
  if (range.multiple % step != 0 || !sizes.assume_equal(nest.extents[*variable] * step, range.all))
    return std::nullopt;
  return tree::Produce::Range{*variable, bounds.simplify(floor_div(range.begin, step)),
                              bounds.simplify(floor_div(range.end, step))};
}

}  // namespace

std::optional<NestPlan> plan_sequence(const NestSequence& sequence, const ir::Target& target,
                                      const Options& options, ir::SizeOracle& sizes) {
  ir::Target one_core = target;
  one_core.cores = 1;
  const ir::Bounds bounds(sequence.frame.extents, nullptr);
  tree::Body body;
  std::vector<std::string> summaries;
  std::string name;
  for (const NestSequence::Step& step : sequence.steps) {
    NestPlan plan = plan_nest(step.nest, {step.kind, one_core, options, sizes});
    if (plan.launches.size() != 1) return std::nullopt;
    PlannedLaunch& planned = plan.launches[0];
    tree::Produce produce{
        .schedule = std::make_shared<ir::Schedule>(std::get<ir::Schedule>(std::move(planned.code))),
        .memories = step.memories,
        .scalars = step.scalars,
        .origins = step.origins};
    const Nest& nest = produce.schedule->nest;
    for (size_t k = 0; k < step.ranges.size(); ++k) {
      const auto range = range_in(nest, nest.windows[k], step.ranges[k], bounds, sizes);
      if (!range) return std::nullopt;
      produce.ranges.push_back(*range);
    }
    std::vector<tree::Loop> images;
    for (const int image : step.images) images.push_back({.variables = VariableSet::of(image)});
    body = std::move(body) + inside(std::move(images), {std::move(produce)});
    if (std::ranges::count(summaries, planned.launch.schedule) == 0)
      summaries.push_back(std::move(planned.launch.schedule));
    name = std::move(planned.name);
  }
  ir::Schedule schedule(sequence.frame);
  schedule.body = inside(task_for_each(sequence.tasks), std::move(body));
  NestPlan plan{.memories = sequence.frame.memories};
  plan.launches.push_back({std::move(schedule),
                           {.strategy = "pipeline",
                            .schedule = absl::StrCat(sequence.summary, ": ", absl::StrJoin(summaries, "; "))},
                           "pipeline_" + name});
  return plan;
}

}  // namespace plait::passes
