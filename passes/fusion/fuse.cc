#include "passes/fusion/fuse.h"

#include <algorithm>

#include <absl/strings/str_cat.h>

#include "ir/graph/lookup.h"
#include "passes/fusion/group_builder.h"
#include "passes/fusion/inlining.h"
#include "passes/fusion/recomputation.h"
#include "passes/pipeline.h"

namespace plait::passes {
namespace {

using Role = ir::PlanBuffer::Role;
using Buffers = absl::InlinedVector<int, 2>;
using UseIds = absl::InlinedVector<UseId, 2>;

// Looking no further back for a sibling keeps the pass linear.
constexpr int kSiblingWindow = 8;

class Fuser {
 public:
  Fuser(const ir::Graph& graph, const ir::Target& target, bool enabled, ir::SizeOracle& sizes,
        std::vector<Advice> advice)
      : graph_(graph),
        enabled_(enabled),
        advice_(std::move(advice)),
        groups_(graph, sizes),
        policy_(graph, groups_, target, sizes),
        outputs_of_(graph.nodes.size()),
        overlaps_(graph.nodes.size()),
        is_looked_up_(graph.nodes.size()) {
    std::vector<ir::PlanBuffer> inputs(graph.input_count);
    for (const ir::Node& node : graph.nodes) {
      const auto* input = std::get_if<ir::Input>(&node.attributes);
      // An update may end up in the memory of its base.
      const bool inherits = changes_base(node.op);
      alignments_.push_back(inherits                             ? alignments_[node.operands[0]]
                            : input != nullptr && input->donated ? input->alignment
                                                                 : ir::kBufferAlignment);
      if (node.op == ir::Op::gather || is_search(node.op))
        is_looked_up_[node.operands[0]] = graph[node.operands[0]].op != ir::Op::input;
      if (input == nullptr) continue;
      inputs[input->index] = {
          .bytes = bytes_of(node), .alignment = input->alignment, .donated = input->donated};
    }
    for (int input = 0; input < graph.input_count; ++input) {
      inputs[input].role = Role::input;
      inputs[input].index = input;
      groups_.add_buffer(std::move(inputs[input]));
    }
    for (int index = 0; index < std::ssize(graph.outputs); ++index) {
      const ir::Output& output = graph.outputs[index];
      const int buffer = add_buffer(Role::output, index, output.node, output.alignment);
      if (output.strides.empty()) {
        outputs_of_[output.node].push_back(buffer);
      } else {
        // Loads assume row-major buffers, so a strided output is a consumer of its node, not its home.
        store_part(output.node, output.node, Reason{kIsAResult}, {buffer}, 0, output.strides);
      }
    }
    if (const int words = status_words(graph); words > 0)
      groups_.add_buffer({Role::status, 0, int64_t{words} * ir::kStatusWordBytes, ir::kStatusWordBytes});
  }

  GroupBuilder run() && {
    for (ir::NodeId node = graph_.size() - 1; node >= 0; --node) place(node);
    return std::move(groups_);
  }

 private:
  static Expr bytes_of(const ir::Node& node) { return product(node.shape) * byte_size(node.dtype); }

  int add_buffer(Role role, int index, ir::NodeId node, int alignment) {
    if (changes_base(graph_[node].op)) alignment = std::min(alignment, alignments_[node]);
    return groups_.add_buffer({role, index, bytes_of(graph_[node]), alignment});
  }

  Refusal reason_to_store(ir::NodeId id) const {
    const ir::Node& node = graph_[id];
    if (!outputs_of_[id].empty()) return Reason{kIsAResult};
    if (is_ordering(node.op)) return Reason{node.op == ir::Op::scan ? "it is a scan" : "it is a sort"};
    if (changes_base(node.op)) return Reason{"it is an update"};
    if (is_looked_up_[id]) return Reason{"it is read at computed positions"};
    if (overlaps_[id]) return Reason{"an update would overwrite what it reads"};
    if (!enabled_ && node.op != ir::Op::view && !node.operands.empty()) return Reason{"fusion is off"};
    const Advice advice = advice_.empty() ? Advice::none : advice_[id];
    if (advice == Advice::recompute) return policy_.illegal(id, groups_.uses_of(id));
    Refusal refusal = policy_.refusal(id, groups_.uses_of(id));
    if (!refusal && advice == Advice::keep) return Reason{"products compute their operands from it"};
    return refusal;
  }

  void compute(UseId id) {
    const Use& use = groups_.use(id);
    groups_.group(use.group).is_serial |= policy_.serializes(use);
    groups_.compute(id);
  }

  void place(ir::NodeId id) {
    groups_.visit(id, policy_.cost(id).work);
    UseIds uses = groups_.uses_of(id);
    const Refusal reason = reason_to_store(id);
    if (!reason) {
      for (const UseId use : uses) compute(use);
      return;
    }
    Buffers buffers = outputs_of_[id];
    if (buffers.empty()) buffers = take_over_next_update(id, uses);
    if (buffers.empty()) buffers.push_back(add_buffer(Role::temporary, 0, id, ir::kBufferAlignment));

    if (is_ordering(graph_[id].op)) return store_ordering(id, uses, buffers, *reason);

    // Of the groups that use it, this one runs first.
    int earliest = -1;
    for (const UseId use : uses) earliest = std::max(earliest, groups_.use(use).group);
    UseIds in_earliest;
    UseIds in_later;
    for (const UseId use : uses) {
      (groups_.use(use).group == earliest ? in_earliest : in_later).push_back(use);
    }
    const bool is_update = changes_base(graph_[id].op);
    const bool hosted = enabled_ && !is_update && !overlaps_[id] && !is_looked_up_[id] &&
                        store_in_passing(id, in_earliest, buffers, *reason);
    const bool recomputes = enabled_ && !hosted && outputs_of_[id].empty() && !overlaps_[id] &&
                            !is_looked_up_[id] && policy_.is_cheaper_than_memory(id, in_later);
    for (const UseId use : in_later) recomputes ? groups_.compute(use) : groups_.load(use, buffers[0]);
    for (const UseId use : hosted ? UseIds() : in_earliest) groups_.load(use, buffers[0]);
    if (hosted) return;

    if (is_update) {
      store_update(id, buffers);
    } else if (graph_[id].op == ir::Op::concat && graph_[id].operands.size() > kMaxInlineParts) {
      store_by_parts(id, buffers);
    } else {
      const UseId root = groups_.use_at_root(id, group_for(id, earliest, reason->rule), /*is_placed=*/true);
      store(root, buffers, *reason);
      groups_.compute(root);
    }
  }

  // An update whose result is the base of the next one, and is read by nothing after that begins, is made in
  // that one's buffer. The group that would have copied it there is dropped, with its use.
  Buffers take_over_next_update(ir::NodeId id, UseIds& uses) {
    if (!enabled_ || graph_[id].op != ir::Op::update || uses.empty()) return {};
    auto* const latest =
        std::ranges::min_element(uses, {}, [&](UseId use) { return groups_.use(use).group; });
    Group& copy = groups_.group(groups_.use(*latest).group);
    if (copy.stores.size() != 1 || copy.writes_region || copy.kind != KernelKind::pointwise ||
        copy.stores[0].use != *latest)
      return {};
    const ir::Node& next = graph_[copy.stores[0].node];
    if (next.op != ir::Op::update || next.operands[0] != id) return {};
    uses.erase(latest);
    return {std::exchange(copy.stores, {})[0].buffer};
  }

  void store(UseId use, const Buffers& buffers, const Reason& reason) {
    const ir::NodeId node = groups_.use(use).node;
    const Exprs strides = row_major_strides(graph_[node].shape);
    for (const int buffer : buffers) {
      groups_.store(use, buffer, 0, strides, node, reason);
      groups_.group(groups_.use(use).group).stores.back().precedes_update = overlaps_[node];
    }
  }

  // Stores the node from a group that computes all of it anyway.
  bool store_in_passing(ir::NodeId id, const UseIds& uses, const Buffers& buffers, const Reason& reason) {
    if (policy_.refusal(id, uses)) return false;
    const auto* const host = std::ranges::find_if(uses, [&](UseId use) { return policy_.can_store_at(use); });
    if (host == uses.end()) return false;
    store(*host, buffers, reason);
    for (const UseId use : uses) compute(use);
    return true;
  }

  // A group that runs before `earliest_user`: a sibling's, or else a new one.
  int group_for(ir::NodeId id, int earliest_user, std::string_view reason) {
    // A sibling might bring a reduction, and leave the product or the transform no room.
    if (groups_.roles()[id].in_epilogue || groups_.roles()[id].follows_transform)
      return add_group(id, reason, true);
    const std::vector<Group>& groups = groups_.fusion().groups;
    const int count = static_cast<int>(groups.size());
    for (int group = count - 1; enabled_ && group > std::max(earliest_user, count - 1 - kSiblingWindow);
         --group) {
      if (is_closed_[group]) continue;
      const ir::NodeId sibling = groups_.use(groups[group].stores[0].use).node;
      if (groups[group].shape == graph_[id].shape && policy_.can_share_loops(id, sibling, group) &&
          groups[group].loops.count() <= ir::kMaxVariables / 4) {
        return group;
      }
    }
    return add_group(id, reason, false);
  }

  int add_group(ir::NodeId node, std::string_view reason, bool is_closed) {
    is_closed_.push_back(is_closed);
    return groups_.add_group(graph_[node].shape, reason);
  }

  // Writes `part` into some of the buffers of `whole`.
  void store_part(ir::NodeId whole, ir::NodeId part, const Reason& reason, const Buffers& buffers,
                  const Expr& offset, const Exprs& strides) {
    const UseId root = groups_.use_at_root(part, add_group(part, reason.rule, true));
    for (const int buffer : buffers) groups_.store(root, buffer, offset, strides, whole, reason);
  }

  void store_new_elements(ir::NodeId id, const Buffers& buffers, const Exprs& strides) {
    const ir::Node& update = graph_[id];
    const ir::NodeId value = update.operands[1];
    const bool scatters = is_scatter(update.op);
    Expr offset = flat_index(scatters ? update.as<ir::Lookup>().index : update.as<ir::Placement>().base_index,
                             strides, ir::Bounds());
    Exprs steps;
    for (int axis = 0; axis < graph_[value].rank(); ++axis) steps.push_back(*offset.coefficient(axis));
    for (const int variable : offset.variables()) offset = offset.substitute(variable, 0);
    const Reason reason{"it is the value of an update", "it is an update, and this writes its new elements"};
    if (!scatters) {
      store_part(id, value, reason, buffers, offset, steps);
      groups_.group(static_cast<int>(is_closed_.size()) - 1).writes_region = true;
      return;
    }

    const UseId root = groups_.scatter_at_root(id, add_group(value, reason.rule, true));
    for (const int buffer : buffers) groups_.store(root, buffer, offset, steps, id, reason);
  }

  // The base is stored, and then the value over it. If that first step only copies memory that is not needed
  // again, write_in_place drops it.
  void store_update(ir::NodeId id, const Buffers& buffers) {
    const ir::Node& update = graph_[id];
    const Exprs strides = row_major_strides(update.shape);
    for (const ir::NodeId operand : std::span(update.operands).subspan(1)) {
      if (policy_.may_overlap(update, operand)) overlaps_[operand] = true;
    }
    store_new_elements(id, buffers, strides);
    store_part(id, update.operands[0],
               {"it is the base of an update",
                "it is an update, and this first writes all of the value that it changes"},
               buffers, 0, strides);
  }

  void store_ordering(ir::NodeId id, const UseIds& uses, const Buffers& buffers, const Reason& reason) {
    for (const UseId use : uses) groups_.load(use, buffers[0]);
    const ir::NodeId operand = graph_[id].operands[0];
    store_part(id, operand, reason, buffers, 0, row_major_strides(graph_[operand].shape));
    groups_.set_ordering(static_cast<int>(is_closed_.size()) - 1, id);
  }

  void store_by_parts(ir::NodeId id, const Buffers& buffers) {
    const ir::Node& concat = graph_[id];
    const int axis = concat.as<ir::Concatenation>().axis;
    const Exprs strides = row_major_strides(concat.shape);
    Expr offset;
    const Reason reason{"it is a part of a concat",
                        absl::StrCat("it joins ", concat.operands.size(), " parts, and above ",
                                     kMaxInlineParts, " each is written by a launch of its own")};
    for (const ir::NodeId part : concat.operands) {
      store_part(id, part, reason, buffers, offset, strides);
      offset = offset + graph_[part].shape[axis] * strides[axis];
    }
  }

  const ir::Graph& graph_;
  bool enabled_;
  std::vector<Advice> advice_;  // for each node, or empty
  GroupBuilder groups_;
  InliningPolicy policy_;
  std::vector<Buffers> outputs_of_;
  std::vector<int> alignments_;  // for each node, of the memory that an update of it may take over
  std::vector<bool> overlaps_;   // for each node: it must be stored before an update overwrites what it reads
  std::vector<bool> is_closed_;  // for each group: it takes no siblings
  std::vector<bool> is_looked_up_;  // for each node: it must be stored before a gather or a search reads it
};

}  // namespace

Fusion fuse(const ir::Graph& graph, const ir::Target& target, bool enabled, ir::SizeOracle& sizes) {
  GroupBuilder groups = Fuser(graph, target, enabled, sizes, {}).run();
  // A GPU's library takes its operands from memory, so there they would only be stored twice.
  if (!enabled || target.is_gpu()) return std::move(groups).finish();
  std::vector<Advice> advice = advise_recomputation(graph, groups, sizes);
  if (advice.empty()) return std::move(groups).finish();
  return Fuser(graph, target, enabled, sizes, std::move(advice)).run().finish();
}

}  // namespace plait::passes
