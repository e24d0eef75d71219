#include "passes/strategies/recurrence/state_layout.h"

#include <algorithm>

#include <absl/container/flat_hash_set.h>

#include "ir/nest/nest.h"

namespace plait::passes {
namespace {

using ir::NodeId, ir::Op;

// A state that is updated in parts stays in memory if each problem has more elements of it than this.
constexpr int64_t kMostUpdatedInRegisters = 16;

void list_nodes(const FlatGraph& flat, const Control& control, std::vector<NodeId>& nodes) {
  nodes.insert(nodes.end(), control.parameters.begin(), control.parameters.end());
  for (const Block& block : control.blocks) {
    for (const NodeId id : block.nodes) {
      if (is_control(flat[id].op)) list_nodes(flat, flat.controls.at(id), nodes);
      nodes.push_back(id);
      if (!is_control(flat[id].op)) continue;
      std::ranges::copy_if(flat.controls.at(id).results, std::back_inserter(nodes),
                           [](NodeId result) { return result != kNoNode; });
    }
  }
}

// Sorts the axes of the nodes that depend on a state into classes, whose members always have one position. A
// class is *mixed* if some op reads another position along it.
class AxisClasses {
 public:
  AxisClasses(const FlatGraph& flat, NodeId loop, std::span<const NodeId> nodes) : flat_(flat) {
    for (const NodeId id : nodes) visit(id);
    link_control(flat.controls.at(loop), /*is_inner=*/false);
    for (const NodeId id : nodes) {
      for (int axis = 0; stateful_.contains(id) && axis < flat[id].rank(); ++axis) {
        for (int other = 0; other < axis; ++other) {
          if (class_of(id, axis) == class_of(id, other)) mix(id, axis);
        }
      }
    }
  }

  int class_of(NodeId id, int axis) {
    const auto [entry, is_new] = firsts_.try_emplace(id, parents_.size());
    for (int k = 0; is_new && k < flat_[id].rank(); ++k) {
      parents_.push_back(static_cast<int>(parents_.size()));
      is_mixed_.push_back(false);
    }
    int root = entry->second + axis;
    while (parents_[root] != root) root = parents_[root] = parents_[parents_[root]];
    return root;
  }

  bool is_mixed(NodeId id, int axis) {
    const int root = class_of(id, axis);
    return is_mixed_[root];
  }

 private:
  void mix(NodeId id, int axis) {
    const int root = class_of(id, axis);
    is_mixed_[root] = true;
  }

  void link(NodeId a, int axis_of_a, NodeId b, int axis_of_b) {
    const int first = class_of(a, axis_of_a);
    const int second = class_of(b, axis_of_b);
    parents_[second] = first;
    is_mixed_[first] = is_mixed_[first] || is_mixed_[second];
  }

  // A node that depends on no state can be computed at any position.
  void link_leading(NodeId id, NodeId operand) {
    if (id == kNoNode || !stateful_.contains(operand)) return;
    for (int axis = 0; axis < std::min(flat_[id].rank(), flat_[operand].rank()); ++axis)
      link(id, axis, operand, axis);
  }

  // Links each axis of `indexed` whose index is just a position along a whole axis of `domain`.
  void link_through(NodeId indexed, const Exprs& index, NodeId domain) {
    for (int axis = 0; axis < flat_[indexed].rank(); ++axis) {
      const int own = index[axis].as_variable().value_or(ir::kMaxVariables);
      if (own < flat_[domain].rank() && flat_[domain].shape[own] == flat_[indexed].shape[axis]) {
        link(indexed, axis, domain, own);
      } else {
        mix(indexed, axis);
      }
    }
  }

  void visit(NodeId id) {
    const ir::Node& node = flat_[id];
    if (is_control(node.op)) {
      const Control& control = flat_.controls.at(id);
      stateful_.insert(control.results.begin(), control.results.end());
      return link_control(control, /*is_inner=*/true);
    }
    const auto is_stateful = [&](NodeId operand) { return stateful_.contains(operand); };
    if (node.op == Op::input || std::ranges::any_of(node.operands, is_stateful)) stateful_.insert(id);
    if (!is_stateful(id) || node.op == Op::input || node.op == Op::result) return;
    const NodeId first = node.operands.front();
    if (const auto* map = std::get_if<ir::IndexMap>(&node.attributes)) {
      if (is_stateful(first)) link_through(first, map->source_index, id);
    } else if (changes_base(node.op)) {
      visit_update(id, node);
    } else if (const auto* lookup = std::get_if<ir::Lookup>(&node.attributes)) {
      if (is_stateful(first)) link_through(first, lookup->index, id);
      for (const NodeId operand : std::span(node.operands).subspan(1)) link_leading(id, operand);
    } else if (const auto* reduction = std::get_if<ir::Reduction>(&node.attributes)) {
      for (const NodeId operand : node.operands) visit_reduced(id, operand, reduction->axes);
    } else {
      for (const NodeId operand : node.operands) link_leading(id, operand);
      if (node.op == Op::concat) mix(id, node.as<ir::Concatenation>().axis);
      if (node.op == Op::scan) mix(id, node.as<ir::Scan>().axis);
    }
  }

  void visit_update(NodeId id, const ir::Node& node) {
    link_leading(id, node.operands[0]);
    link_through(id,
                 node.op == Op::update ? node.as<ir::Placement>().base_index : node.as<ir::Lookup>().index,
                 node.operands[1]);
    for (const NodeId operand : std::span(node.operands).subspan(2)) link_leading(node.operands[1], operand);
  }

  void visit_reduced(NodeId id, NodeId operand, VariableSet reduced) {
    for (int axis = 0, kept = 0; stateful_.contains(operand) && axis < flat_[operand].rank(); ++axis) {
      if (reduced.contains(axis)) {
        mix(operand, axis);
      } else {
        link(id, kept++, operand, axis);
      }
    }
  }

  void link_control(const Control& control, bool is_inner) {
    for (size_t k = 0; k < control.parameters.size(); ++k) {
      const NodeId state = control.parameters[k];
      link_leading(state, control.blocks.front().outputs[k]);
      if (!control.count) link_leading(state, control.parameters.front());
      if (!is_inner) continue;
      link_leading(state, control.initial[k]);
      link_leading(control.results[k], state);
    }
    for (size_t k = 0; !control.is_loop() && k < control.results.size(); ++k) {
      for (const Block& block : control.blocks) link_leading(control.results[k], block.outputs[k]);
    }
  }

  const FlatGraph& flat_;
  absl::flat_hash_set<NodeId> stateful_;
  absl::flat_hash_map<NodeId, int> firsts_;  // the number of each node's first axis
  std::vector<int> parents_;
  std::vector<bool> is_mixed_;
};

// Lists the nodes from `id` back to `root`. Returns whether each only updates the one before.
bool trace_updates(const FlatGraph& flat, NodeId id, NodeId root, absl::flat_hash_set<NodeId>& versions) {
  while (id != root && versions.insert(id).second) {
    const ir::Node& node = flat[id];
    if (changes_base(node.op) || is_copy(flat, node)) {
      id = node.operands.front();
      continue;
    }
    if (node.op != Op::result || id < root) return false;
    const Control& control = flat.controls.at(node.operands.front());
    const auto k = static_cast<size_t>(node.as<ir::Projection>().index);
    if (!control.is_loop()) {
      if (!trace_updates(flat, control.blocks.back().outputs[k], root, versions)) return false;
      id = control.blocks.front().outputs[k];
      continue;
    }
    if (k >= control.parameters.size()) return false;
    if (!trace_updates(flat, control.blocks.front().outputs[k], control.parameters[k], versions))
      return false;
    id = control.initial[k];
  }
  versions.insert(root);
  return true;
}

class LayoutBuilder {
 public:
  LayoutBuilder(const FlatGraph& flat, NodeId loop, StateLayout& layout, ir::SizeOracle& sizes)
      : flat_(flat),
        loop_(flat.controls.at(loop)),
        layout_(layout),
        sizes_(sizes),
        classes_(flat, loop, layout.nodes) {}

  void run() && {
    std::vector<NodeId> holders = loop_.parameters;
    const std::vector<NodeId>& outputs = loop_.blocks.front().outputs;
    holders.insert(holders.end(), outputs.begin() + std::ssize(holders), outputs.end());
    choose_batch(holders);
    std::ranges::copy_if(layout_.nodes, std::back_inserter(holders),
                         [&](NodeId id) { return flat_[id].op == Op::input; });
    for (const NodeId id : holders) assign_axes(id);
    for (int k = 0; k < std::ssize(loop_.parameters); ++k) find_versions(k);
  }

 private:
  // A tiny axis is better unrolled, unless there is no other.
  std::vector<int> independent_axes(NodeId id) {
    std::vector<int> axes;
    for (int axis = 0; axis < flat_[id].rank(); ++axis) {
      if (!classes_.is_mixed(id, axis) && flat_[id].shape[axis] != 1) axes.push_back(axis);
    }
    const auto is_short = [&](int axis) { return ir::is_tiny(flat_[id].shape[axis]); };
    if (std::ranges::all_of(axes, is_short)) return axes.empty() ? axes : std::vector{axes.back()};
    std::erase_if(axes, is_short);
    return axes;
  }

  // The batch is that of the value with the most problems.
  void choose_batch(std::span<const NodeId> holders) {
    double most = 1;
    for (const NodeId id : holders) {
      Exprs extents;
      std::vector<int> classes;
      for (const int axis : independent_axes(id)) {
        extents.push_back(flat_[id].shape[axis]);
        classes.push_back(classes_.class_of(id, axis));
      }
      const double problems = sizes_.approximate(product(extents));
      if (problems < most || (problems == most && extents.size() <= layout_.batch.size())) continue;
      most = problems;
      layout_.batch = std::move(extents);
      batch_of_class_.clear();
      for (int number = 0; number < std::ssize(classes); ++number) batch_of_class_[classes[number]] = number;
    }
    // Every problem would compute and write a large state that lacks the axis.
    const auto lacks_it = [&](NodeId id) {
      return std::ranges::count(flat_[id].shape, layout_.batch.front()) == 0;
    };
    if (layout_.batch.size() == 1 && ir::is_tiny(layout_.batch.front()) &&
        std::ranges::any_of(holders, lacks_it)) {
      layout_.batch.clear();
      batch_of_class_.clear();
    }
  }

  // An independent axis that no op links with the batch may go with any batch axis of its extent.
  void assign_axes(NodeId id) {
    StateLayout::Axes axes(flat_[id].rank(), StateLayout::kUnrolled);
    for (int axis = 0; axis < flat_[id].rank(); ++axis) {
      const auto known = batch_of_class_.find(classes_.class_of(id, axis));
      if (known != batch_of_class_.end() && std::ranges::count(axes, known->second) == 0)
        axes[axis] = known->second;
    }
    for (int axis = 0; axis < flat_[id].rank(); ++axis) {
      for (int number = 0; number < std::ssize(layout_.batch); ++number) {
        const bool fits =
            layout_.batch[number] == flat_[id].shape[axis] && std::ranges::count(axes, number) == 0;
        if (fits && !classes_.is_mixed(id, axis) &&
            batch_of_class_.try_emplace(classes_.class_of(id, axis), number).second)
          axes[axis] = number;
      }
    }
    layout_.axes.try_emplace(id, std::move(axes));
  }

  void find_versions(int k) {
    const NodeId state = loop_.parameters[k];
    Expr elements = 1;
    for (int axis = 0; axis < flat_[state].rank(); ++axis) {
      if (layout_.axes.at(state)[axis] == StateLayout::kUnrolled)
        elements = elements * flat_[state].shape[axis];
    }
    if (elements.as_constant().value_or(kMostUpdatedInRegisters + 1) <= kMostUpdatedInRegisters) return;
    absl::flat_hash_set<NodeId> versions;
    if (!trace_updates(flat_, loop_.blocks.front().outputs[k], state, versions)) return;
    for (const NodeId version : versions) layout_.versions[version] = k;
  }

  const FlatGraph& flat_;
  const Control& loop_;
  StateLayout& layout_;
  ir::SizeOracle& sizes_;
  AxisClasses classes_;
  absl::flat_hash_map<int, int> batch_of_class_;
};

}  // namespace

bool is_copy(const FlatGraph& flat, const ir::Node& node) {
  if (node.op != Op::view) return is_marker(node.op);
  const auto& map = node.as<ir::IndexMap>();
  for (int axis = 0; axis < std::ssize(map.source_index); ++axis) {
    if (map.source_index[axis].as_variable() != axis) return false;
  }
  return map.conditions.empty() && flat[node.operands.front()].shape == node.shape;
}

StateLayout lay_out_state(const FlatGraph& flat, NodeId loop, ir::SizeOracle& sizes) {
  StateLayout layout;
  list_nodes(flat, flat.controls.at(loop), layout.nodes);
  LayoutBuilder(flat, loop, layout, sizes).run();
  return layout;
}

}  // namespace plait::passes
