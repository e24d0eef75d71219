#include "passes/fusion/attribute.h"

#include <algorithm>

#include <absl/container/flat_hash_set.h>

namespace plait::passes {
namespace {

void sort_distinct(std::vector<int32_t>& ids) {
  std::ranges::sort(ids);
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
}

class Attribution {
 public:
  Attribution(const Group& group, const Fusion& fusion, const ir::Graph& graph, const ir::Graph& recorded)
      : group_(group), fusion_(fusion), graph_(graph), recorded_(recorded) {}

  void whole(ir::Launch& launch) const { finish(launch, group_.uses, add_stores(launch)); }

  // Most launches of a long sort only move items that an earlier one has computed.
  void ordering(std::span<ir::Launch> launches) const {
    const ir::NodeId node = *group_.ordering;
    for (ir::Launch& launch : launches) {
      add_stores(launch);
      if (launch.stored.empty()) launch.stored.push_back({node, graph_[node].origin.id, launch.reason});
      const auto is_argument = [&](UseId id) {
        return std::ranges::count(launch.buffers, fusion_.uses[id].buffer, &ir::BufferArgument::buffer) > 0;
      };
      const bool takes_in = &launch == &launches.front() || graph_[node].op == ir::Op::scan ||
                            std::ranges::any_of(group_.uses, is_argument);
      finish(launch, takes_in ? group_.uses : std::span<const UseId>(), {});
    }
  }

  // Some launches only prepare for those that write the result.
  void scatter(std::span<ir::Launch> launches) const {
    const ir::NodeId node = group_.stores.front().node;
    for (ir::Launch& launch : launches) {
      const std::vector<UseId> stored = add_stores(launch);
      if (stored.empty()) launch.stored.push_back({node, graph_[node].origin.id, launch.reason});
      finish(launch, group_.uses, stored);
    }
  }

  void split(std::span<ir::Launch> chunks, ir::Launch& last) const {
    const std::vector<UseId> ends = add_stores(last);
    const std::vector<UseId> merged = needed_by(ends, Descent::to_reductions);
    finish(last, merged, ends);
    for (ir::Launch& launch : chunks) {
      std::vector<UseId> roots;
      for (const UseId id : merged) {
        if (!is_reduction_loop(fusion_.uses[id])) continue;
        const ir::NodeId node = fusion_.uses[id].node;
        roots.push_back(id);
        launch.stored.push_back(
            {node, graph_[node].origin.id,
             "it is a long reduction with few results, so each task reduces a chunk, and a "
             "later launch merges them"});
      }
      const std::vector<UseId> stored = add_stores(launch);
      roots.insert(roots.end(), stored.begin(), stored.end());
      finish(launch, needed_by(roots, Descent::to_loads), stored);
    }
  }

  // Launches that write operands out for a generated kernel.
  void operand_copies(std::span<ir::Launch> launches, std::span<const PlannedLaunch> planned) const {
    const UseId dot =
        *std::ranges::find_if(group_.uses, [&](UseId id) { return is_reduction_loop(fusion_.uses[id]); });
    for (size_t copy = 0; copy < launches.size(); ++copy) {
      const UseId operand = fusion_.uses[dot].operands[planned[copy].operand];
      const ir::NodeId node = fusion_.uses[computed_under_views(operand)].node;
      launches[copy].stored.push_back(
          {node, graph_[node].origin.id,
           "it is an operand of a large product, and tensor cores read it in another layout"});
      finish(launches[copy], needed_by({operand}, Descent::to_loads), {});
    }
  }

  void around_library_call(std::span<ir::Launch> launches, std::span<const PlannedLaunch> planned) const {
    const UseId dot =
        *std::ranges::find_if(group_.uses, [&](UseId id) { return is_reduction_loop(fusion_.uses[id]); });
    const auto store_part = [&](ir::Launch& launch, UseId id, const char* reason) {
      const ir::NodeId node = fusion_.uses[id].node;
      launch.stored.push_back({node, graph_[node].origin.id, reason});
    };
    std::vector<UseId> in_place(fusion_.uses[dot].operands.begin(), fusion_.uses[dot].operands.end());
    size_t copy = 0;
    for (; planned[copy].role == PlannedLaunch::Role::operand_copy; ++copy) {
      const UseId operand = fusion_.uses[dot].operands[planned[copy].operand];
      std::erase(in_place, operand);
      store_part(launches[copy], computed_under_views(operand),
                 "it is an operand of a large product, and cuBLASLt takes only plain matrices of one dtype");
      finish(launches[copy], needed_by({operand}, Descent::to_loads), {});
    }

    ir::Launch& call = launches[copy];
    ir::Launch& last = launches.back();
    const std::vector<UseId> ends = add_stores(last);
    std::vector<UseId> after = needed_by(ends, Descent::to_reductions);
    std::vector<UseId> called = needed_by(in_place, Descent::to_loads);
    if (&call == &last) {
      after.insert(after.end(), called.begin(), called.end());
    } else {
      const UseId written = written_by_library(call, dot, after);
      for (const UseId id : needed_by({written}, Descent::to_reductions)) {
        std::erase(after, id);
        called.push_back(id);
      }
      store_part(call, written,
                 "it is a large product, which cuBLASLt computes, and a later launch finishes");
      finish(call, called, {});
    }
    finish(last, after, ends);
  }

 private:
  enum class Descent : uint8_t { to_reductions, to_loads };

  bool is_reduction_loop(const Use& use) const { return !(use.loops - group_.loops.unrolled()).empty(); }

  // The dot, or the end of the library's epilogue: its addition of a bias, and then its rounding.
  UseId written_by_library(const ir::Launch& call, UseId dot, std::span<const UseId> after) const {
    const auto& product = std::get<ir::MatrixProduct>(call.call->routine);
    UseId written = dot;
    const auto pass_through = [&](ir::Op op) {
      const auto is_written = [&](UseId operand) { return computed_under_views(operand) == written; };
      const auto user = std::ranges::find_if(after, [&](UseId id) {
        const Use& use = fusion_.uses[id];
        return graph_[use.node].op == op && std::ranges::any_of(use.operands, is_written);
      });
      if (user != after.end()) written = *user;
    };
    if (product.has_bias) pass_through(ir::Op::add);
    if (is_half(product.result_dtype)) pass_through(ir::Op::cast);
    return written;
  }

  // What the views show, unless that is loaded, and then the last of them.
  UseId computed_under_views(UseId id) const {
    const auto shows_computed = [&](const Use& use) {
      return graph_[use.node].op == ir::Op::view && use.operands.size() == 1 &&
             fusion_.uses[use.operands[0]].buffer < 0;
    };
    while (shows_computed(fusion_.uses[id])) id = fusion_.uses[id].operands[0];
    return id;
  }

  std::vector<UseId> needed_by(std::vector<UseId> uses, Descent descent) const {
    absl::flat_hash_set<UseId> seen(uses.begin(), uses.end());
    for (size_t next = 0; next < uses.size(); ++next) {
      const Use& use = fusion_.uses[uses[next]];
      if (descent == Descent::to_reductions && is_reduction_loop(use)) continue;
      for (const UseId operand : use.operands) {
        if (seen.insert(operand).second) uses.push_back(operand);
      }
    }
    return uses;
  }

  // A result goes by the node that was asked for, which may have been folded into its operand.
  int32_t origin_of(const GroupStore& store) const {
    const ir::PlanBuffer& buffer = fusion_.buffers[store.buffer];
    const bool is_result =
        buffer.role == ir::PlanBuffer::Role::output && store.node == fusion_.uses[store.use].node;
    return (is_result ? recorded_[recorded_.outputs[buffer.index].node] : graph_[store.node]).origin.id;
  }

  // Adds those that this launch makes, and returns their uses.
  std::vector<UseId> add_stores(ir::Launch& launch) const {
    std::vector<UseId> uses;
    for (const GroupStore& store : group_.stores) {
      const auto argument = std::ranges::find(launch.buffers, store.buffer, &ir::BufferArgument::buffer);
      if (argument == launch.buffers.end()) continue;
      uses.push_back(store.use);
      launch.stored.push_back(
          {store.node, origin_of(store), store.reason, static_cast<int>(argument - launch.buffers.begin())});
    }
    return uses;
  }

  // A value that is loaded only to be stored again counts as the launch's own.
  void finish(ir::Launch& launch, std::span<const UseId> uses, std::span<const UseId> stored) const {
    for (const UseId id : uses) {
      const Use& use = fusion_.uses[id];
      if (use.buffer >= 0) continue;
      const ir::Node& node = graph_[use.node];
      launch.nodes.push_back(use.node);
      if (!node.operands.empty() || node.op == ir::Op::iota) launch.origins.push_back(node.origin.id);
    }
    for (const UseId id : stored) launch.nodes.push_back(fusion_.uses[id].node);
    for (const ir::StoredValue& value : launch.stored) {
      launch.nodes.push_back(value.node);
      launch.origins.push_back(value.origin);
    }
    std::erase(launch.origins, ir::Origin().id);
    sort_distinct(launch.nodes);
    sort_distinct(launch.origins);
  }

  const Group& group_;
  const Fusion& fusion_;
  const ir::Graph& graph_;
  const ir::Graph& recorded_;
};

}  // namespace

void attribute(std::span<ir::Launch> launches, const NestPlan& plan, const Group& group, const Fusion& fusion,
               const ir::Graph& graph, const ir::Graph& recorded) {
  using enum PlannedLaunch::Role;
  const Attribution attribution(group, fusion, graph, recorded);
  if (group.ordering) return attribution.ordering(launches);
  if (group.kind == KernelKind::scatter) return attribution.scatter(launches);
  if (std::ranges::count(plan.launches, library_call, &PlannedLaunch::role) > 0)
    return attribution.around_library_call(launches, plan.launches);
  const size_t copies = std::ranges::count(plan.launches, operand_copy, &PlannedLaunch::role);
  if (copies > 0) attribution.operand_copies(launches.first(copies), plan.launches);
  launches = launches.subspan(copies);
  if (plan.launches[copies].role == result) return attribution.whole(launches.front());
  attribution.split(launches.first(launches.size() - 1), launches.back());
}

void attribute_sequence(ir::Launch& launch, std::span<const int> groups, const Fusion& fusion,
                        const ir::Graph& graph, const ir::Graph& recorded) {
  for (auto group = groups.rbegin(); group != groups.rend(); ++group) {
    const size_t later = launch.stored.size();
    Attribution(fusion.groups[*group], fusion, graph, recorded).whole(launch);
    // An earlier update has been overwritten by the end of the launch.
    for (size_t k = later; later > 0 && k < launch.stored.size(); ++k) launch.stored[k].argument = -1;
  }
}

}  // namespace plait::passes
