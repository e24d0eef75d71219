#include "passes/plan_groups.h"

#include <ranges>
#include <tuple>

#include <absl/container/flat_hash_map.h>

#include "passes/fusion/attribute.h"
#include "passes/pipelines/form_pipelines.h"
#include "passes/pipelines/merge_updates.h"
#include "passes/strategies/pipeline/sequence.h"

namespace plait::passes {
namespace {

// Equal nests and equal sequences are planned once.
class GroupPlanner {
 public:
  GroupPlanner(PlanBuilder& builder, const Fusion& fusion, const ir::Graph& graph, const ir::Graph& recorded,
               const ir::Target& target, const Options& options, ir::SizeOracle& sizes)
      : builder_(builder),
        fusion_(fusion),
        graph_(graph),
        recorded_(recorded),
        target_(target),
        options_(options),
        sizes_(sizes) {}

  void add_group(int id) {
    const Group& group = fusion_.groups[id];
    BoundNest bound = build_nest(graph_, fusion_, id, {}, sizes_);
    const Request request{group.kind, target_, options_, sizes_, bound.ordering ? &*bound.ordering : nullptr};
    // The nest of a scan, a sort or a transform does not say all that it does.
    const auto [entry, is_new] = nests_.try_emplace(
        {group.kind, bound.ordering ? bound.ordering->node : nullptr, std::move(bound.nest)});
    if (is_new)
      entry->second = builder_.add_kernels(plan_nest(std::get<Nest>(entry->first), request), request);
    attribute(builder_.add_launches(entry->second, std::move(bound.bindings), group.reason),
              entry->second.plan, group, fusion_, graph_, recorded_);
  }

  // The groups are in the order that they run. If they cannot share a launch after all, each gets its own.
  void add_sequence(BoundSequence bound, const std::vector<int>& groups) {
    const auto [entry, is_new] = sequences_.try_emplace(std::move(bound.sequence));
    if (is_new) {
      if (std::optional<NestPlan> plan = plan_sequence(entry->first, target_, options_, sizes_))
        entry->second =
            builder_.add_kernels(*std::move(plan), {KernelKind::pointwise, target_, options_, sizes_});
    }
    if (entry->second) {
      ir::Launch& launch =
          builder_
              .add_launches(*entry->second, std::move(bound.bindings), fusion_.groups[groups.back()].reason)
              .front();
      return attribute_sequence(launch, groups, fusion_, graph_, recorded_);
    }
    for (const int group : groups) {
      if (!fusion_.groups[group].is_only_staged) add_group(group);
    }
  }

 private:
  PlanBuilder& builder_;
  const Fusion& fusion_;
  const ir::Graph& graph_;
  const ir::Graph& recorded_;
  const ir::Target& target_;
  const Options& options_;
  ir::SizeOracle& sizes_;
  absl::flat_hash_map<std::tuple<KernelKind, const ir::Node*, Nest>, LoweredPlan> nests_;
  absl::flat_hash_map<NestSequence, std::optional<LoweredPlan>> sequences_;
};

}  // namespace

void plan_groups(PlanBuilder& builder, Fusion fusion, const ir::Graph& graph, const ir::Graph& recorded,
                 const ir::Target& target, const Options& options, ir::SizeOracle& sizes) {
  const int count = static_cast<int>(fusion.groups.size());
  // A GPU's blocks have no cache of their own to stage in, and no order among them.
  const bool shares_launches = options.fuse && !target.is_gpu();
  const std::vector<Pipeline> pipelines =
      shares_launches ? form_pipelines(graph, fusion, target, sizes) : std::vector<Pipeline>();
  std::vector<bool> is_free(fusion.groups.size(), true);
  for (const Pipeline& pipeline : pipelines) {
    for (const Member& member : pipeline.members) is_free[member.group] = false;
  }

  GroupPlanner planner(builder, fusion, graph, recorded, target, options, sizes);
  auto next = pipelines.rbegin();
  for (int group = count - 1; group >= 0; --group) {
    if (next != pipelines.rend() && next->members[0].group == group) {
      std::vector<int> groups;
      for (const Member& member : std::views::reverse(next->members)) groups.push_back(member.group);
      planner.add_sequence(bind_pipeline(graph, fusion, *next++, target.caches, sizes), groups);
    }
    if (!is_free[group] || fusion.groups[group].stores.empty()) continue;
    const UpdateRun run =
        shares_launches ? find_update_run(graph, fusion, group, is_free, sizes) : UpdateRun();
    if (run.groups.size() < 2) {
      planner.add_group(group);
      continue;
    }
    planner.add_sequence(bind_update_run(graph, fusion, run, sizes), run.groups);
    group = run.groups.back();
  }
}

}  // namespace plait::passes
