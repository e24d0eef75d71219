#include "passes/pipelines/merge_updates.h"

#include <algorithm>

#include <absl/strings/str_cat.h>

#include "ir/wording.h"

namespace plait::passes {
namespace {

// A loop of updates shares one kernel among its steps, and would compile that many times as much if they were
// merged.
constexpr double kMaxRunWeight = 240;
constexpr double kMaxSerialWork = 2.0 * ir::kAdditionsPerThread;
constexpr int64_t kTasks = 64;
constexpr int64_t kWidestStep = 64;

bool writes_update(const ir::Graph& graph, const Group& group) {
  return group.kind == KernelKind::pointwise && group.stores.size() == 1 && group.writes_region &&
         graph[group.stores[0].node].op == ir::Op::update;
}

// Whether, along some axis, one region ends before the other begins, or they take turns.
bool are_disjoint(const ir::Graph& graph, const ir::Node& a, const ir::Node& b, ir::SizeOracle& sizes) {
  const auto ends = [&](const ir::Node& update, int axis) {
    return ir::Bounds(graph[update.operands[1]].shape, &sizes)
        .interval(update.as<ir::Placement>().base_index[axis]);
  };
  for (int axis = 0; axis < a.rank(); ++axis) {
    const Expr& first = a.as<ir::Placement>().base_index[axis];
    const Expr& second = b.as<ir::Placement>().base_index[axis];
    const int64_t gap = first.constant_term() - second.constant_term();
    for (const ir::Term& term : first.terms()) {
      const int64_t step = std::abs(term.coefficient);
      if (gap % step != 0 && is_multiple_of(first - first.constant_term(), step) &&
          is_multiple_of(second - second.constant_term(), step))
        return true;
    }
    const std::optional<ir::Interval> one = ends(a, axis);
    const std::optional<ir::Interval> other = ends(b, axis);
    if (one && other &&
        (sizes.assume_nonnegative(other->low - one->high - 1) ||
         sizes.assume_nonnegative(one->low - other->high - 1)))
      return true;
  }
  return false;
}

bool is_independent(const ir::Graph& graph, const Fusion& fusion, const Group& group,
                    std::span<const int> earlier, ir::SizeOracle& sizes) {
  const auto reads_target = [&](UseId id) { return fusion.uses[id].buffer == group.stores[0].buffer; };
  return writes_update(graph, group) && std::ranges::none_of(group.uses, reads_target) &&
         std::ranges::all_of(earlier, [&](int other) {
           return are_disjoint(graph, graph[group.stores[0].node], graph[fusion.groups[other].stores[0].node],
                               sizes);
         });
}

}  // namespace

UpdateRun find_update_run(const ir::Graph& graph, const Fusion& fusion, int first,
                          const std::vector<bool>& is_free, ir::SizeOracle& sizes) {
  std::vector<int> groups;
  std::optional<int> target;
  size_t small = 0;
  double work = 0;
  double weight = 0;
  for (int id = first; id >= 0; --id) {
    const Group& group = fusion.groups[id];
    if (group.stores.empty()) continue;
    const bool writes = writes_update(graph, group);
    const bool prepares = group.kind == KernelKind::pointwise &&
                          std::ranges::all_of(group.stores, &GroupStore::precedes_update);
    weight += group.weight;
    if (!is_free[id] || weight > kMaxRunWeight ||
        !(writes ? target.value_or(group.stores[0].buffer) == group.stores[0].buffer : prepares))
      break;
    groups.push_back(id);
    work += group.total_work();
    if (!writes) continue;
    target = group.stores[0].buffer;
    if (work <= kMaxSerialWork) small = groups.size();
  }
  size_t independent = 0;
  while (small < groups.size() && independent < groups.size() &&
         is_independent(graph, fusion, fusion.groups[groups[independent]],
                        std::span(groups).first(independent), sizes))
    ++independent;
  groups.resize(std::max(small, independent));
  return {std::move(groups), independent > small};
}

BoundSequence bind_update_run(const ir::Graph& graph, const Fusion& fusion, const UpdateRun& run,
                              ir::SizeOracle& sizes) {
  BoundSequence bound;
  bound.sequence.summary = ir::counted(std::ssize(run.groups), "step") +
                           (run.is_parallel ? " that update disjoint regions" : " of updates in one task");
  if (run.is_parallel) {
    bound.sequence.frame.extents = {kTasks};
    bound.sequence.tasks = VariableSet::of(0);
  }
  for (const int id : run.groups) {
    const Group& group = fusion.groups[id];
    // Tasks share out the outermost loop that has enough iterations, or else the longest. With none, the
    // first runs it all.
    std::optional<int> shared;
    const auto length = [&](int loop) {
      return std::min<double>(group.loops.iterations(VariableSet::of(loop)), kTasks);
    };
    for (const int loop : group.loops.roots()) {
      if (!is_tiny(group.loops.extent(loop)) && (!shared || length(loop) > length(*shared))) shared = loop;
    }
    Staging staging;
    std::vector<NestSequence::Range> ranges;
    if (run.is_parallel && shared) {
      const Expr& extent = group.loops.extent(*shared);
      const int64_t multiple = shared == group.vector_loop() ? kWidestStep : 1;
      const Expr part = ceil_div(extent, kTasks * multiple) * multiple;
      staging.windows.push_back(
          {.position = Expr::variable(*shared), .length = std::numeric_limits<int32_t>::max()});
      ranges.push_back({.begin = Expr::variable(0) * part,
                        .end = min((Expr::variable(0) + 1) * part, extent),
                        .all = extent,
                        .multiple = multiple});
    }
    NestSequence::Step& step = bound.add(group.kind, build_nest(graph, fusion, id, staging, sizes));
    step.ranges = std::move(ranges);
  }
  return bound;
}

}  // namespace plait::passes
