#include "passes/fusion/fuse.h"

#include <algorithm>

#include "passes/fusion/group_builder.h"
#include "passes/fusion/inlining.h"

namespace plait::passes {
namespace {

using Role = ir::PlanBuffer::Role;
using Buffers = absl::InlinedVector<int, 2>;
using UseIds = absl::InlinedVector<UseId, 2>;

// Looking no further back for a sibling keeps the pass linear.
constexpr int kSiblingWindow = 8;

class Fuser {
 public:
  Fuser(const ir::Graph& graph, const ir::Target& target, bool enabled, ir::SizeOracle& sizes)
      : graph_(graph),
        enabled_(enabled),
        groups_(graph, sizes),
        policy_(graph, groups_, target, sizes),
        outputs_of_(graph.nodes.size()) {
    for (int input = 0; input < graph.input_count; ++input) groups_.add_buffer({Role::input, input, 0});
    for (int output = 0; output < std::ssize(graph.outputs); ++output) {
      const ir::NodeId node = graph.outputs[output].node;
      outputs_of_[node].push_back(groups_.add_buffer({Role::output, output, bytes_of(node)}));
    }
  }

  Fusion run() && {
    for (ir::NodeId node = graph_.size() - 1; node >= 0; --node) place(node);
    return std::move(groups_).finish();
  }

 private:
  Expr bytes_of(ir::NodeId node) const { return product(graph_[node].shape) * byte_size(graph_[node].dtype); }

  Refusal reason_to_store(ir::NodeId id) const {
    const ir::Node& node = graph_[id];
    if (!outputs_of_[id].empty()) return "it is a result";
    if (!enabled_ && node.op != ir::Op::view && !node.operands.empty()) return "fusion is off";
    return policy_.refusal(id, groups_.uses_of(id));
  }

  void place(ir::NodeId id) {
    const UseIds uses = groups_.uses_of(id);
    const Refusal reason = reason_to_store(id);
    if (!reason) {
      for (const UseId use : uses) groups_.compute(use);
      return;
    }
    Buffers buffers = outputs_of_[id];
    if (buffers.empty()) buffers.push_back(groups_.add_buffer({Role::temporary, 0, bytes_of(id)}));

    // Of the groups that use it, this one runs first.
    int earliest = -1;
    for (const UseId use : uses) earliest = std::max(earliest, groups_.use(use).group);
    UseIds in_earliest;
    for (const UseId use : uses) {
      if (groups_.use(use).group == earliest) in_earliest.push_back(use);
    }
    const bool hosted = enabled_ && store_in_passing(id, in_earliest, buffers);
    for (const UseId use : uses) {
      if (!hosted || groups_.use(use).group != earliest) groups_.load(use, buffers[0]);
    }
    if (hosted) return;

    if (graph_[id].op == ir::Op::concat && graph_[id].operands.size() > kMaxInlineParts) {
      store_by_parts(id, buffers);
    } else {
      const UseId root = groups_.use_at_root(id, group_for(id, earliest, *reason));
      store(root, buffers);
      groups_.compute(root);
    }
  }

  void store(UseId use, const Buffers& buffers) {
    const Exprs strides = row_major_strides(graph_[groups_.use(use).node].shape);
    for (const int buffer : buffers) groups_.store(use, buffer, 0, strides);
  }

  // Stores the node from a group that computes all of it anyway.
  bool store_in_passing(ir::NodeId id, const UseIds& uses, const Buffers& buffers) {
    if (policy_.refusal(id, uses)) return false;
    const auto* const host = std::ranges::find_if(uses, [&](UseId use) { return policy_.can_store_at(use); });
    if (host == uses.end()) return false;
    store(*host, buffers);
    for (const UseId use : uses) groups_.compute(use);
    return true;
  }

  // A group that runs before `earliest_user`: a sibling's, or else a new one.
  int group_for(ir::NodeId id, int earliest_user, std::string_view reason) {
    const std::vector<Group>& groups = groups_.fusion().groups;
    const int count = static_cast<int>(groups.size());
    for (int group = count - 1; enabled_ && group > std::max(earliest_user, count - 1 - kSiblingWindow);
         --group) {
      const ir::NodeId sibling = groups_.use(groups[group].stores[0].use).node;
      if (groups[group].shape == graph_[id].shape && policy_.can_share_loops(id, sibling, group) &&
          groups[group].loops.count() <= ir::kMaxVariables / 4) {
        return group;
      }
    }
    return groups_.add_group(graph_[id].shape, reason);
  }

  void store_by_parts(ir::NodeId id, const Buffers& buffers) {
    const ir::Node& concat = graph_[id];
    const int axis = concat.as<ir::Concatenation>().axis;
    const Exprs strides = row_major_strides(concat.shape);
    Expr offset;
    for (const ir::NodeId part : concat.operands) {
      const UseId root =
          groups_.use_at_root(part, groups_.add_group(graph_[part].shape, "it is a part of a concat"));
      for (const int buffer : buffers) groups_.store(root, buffer, offset, strides);
      offset = offset + graph_[part].shape[axis] * strides[axis];
    }
  }

  const ir::Graph& graph_;
  bool enabled_;
  GroupBuilder groups_;
  InliningPolicy policy_;
  std::vector<Buffers> outputs_of_;
};

}  // namespace

Fusion fuse(const ir::Graph& graph, const ir::Target& target, bool enabled, ir::SizeOracle& sizes) {
  return Fuser(graph, target, enabled, sizes).run();
}

}  // namespace plait::passes
