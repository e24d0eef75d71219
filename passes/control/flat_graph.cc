#include "passes/control/flat_graph.h"

#include <algorithm>
#include <utility>

#include "ir/graph/linalg_node.h"
#include "ir/graph/regions.h"

namespace plait::passes {
namespace {

using ir::NodeId, ir::Op;

// The most nodes in a formula of scalars that is computed again at each use.
constexpr int kMaxFreeFormula = 16;

class Flattener {
 public:
  FlatGraph run(const ir::Graph& graph) && {
    flat_.graph = {
        .input_count = graph.input_count, .scalar_count = graph.scalar_count, .size_count = graph.size_count};
    flat_.top = add_block(graph, nullptr);
    mark_live(flat_.top.outputs);
    mark_live(measures_);
    prune(flat_.top);
    return std::move(flat_);
  }

 private:
  bool is_view_of_iota(NodeId id) const {
    const ir::Node& node = flat_[id];
    return node.op == Op::iota || (node.op == Op::view && is_view_of_iota(node.operands[0]));
  }

  NodeId add(ir::Node node) {
    // A formula that reads memory counts as too long.
    int length = node.op == Op::input || node.op == Op::result ? kMaxFreeFormula : 1;
    for (const NodeId operand : node.operands) length += formula_lengths_[operand];
    const bool is_leaf = node.op == Op::scalar || node.op == Op::constant || node.op == Op::iota;
    const bool is_formula = is_elementwise(node.op) && node.rank() == 0 && length <= kMaxFreeFormula;
    // Stored, the causal mask of an attention in a loop would be quadratic, and its kernel could skip
    // nothing.
    const bool compares_positions =
        node.op == Op::less_equal &&
        std::ranges::all_of(node.operands, [&](NodeId operand) { return is_view_of_iota(operand); });
    const bool is_free =
        is_leaf || is_formula || compares_positions || node.op == Op::view || is_marker(node.op);
    formula_lengths_.push_back(is_free ? std::min(length, kMaxFreeFormula) : kMaxFreeFormula);
    needs_.emplace_back(node.operands.begin(), node.operands.end());
    return flat_.add(std::move(node), is_free);
  }

  // `inputs` is null for the graph itself, whose inputs are real.
  Block add_block(const ir::Graph& graph, const std::vector<NodeId>* inputs) {
    Block block;
    std::vector<NodeId> renamed;
    absl::flat_hash_map<NodeId, std::vector<NodeId>> results;
    for (const ir::Node& node : graph.nodes) {
      if (node.op == Op::input && inputs != nullptr) {
        renamed.push_back((*inputs)[node.as<ir::Input>().index]);
        continue;
      }
      if (node.op == Op::result) {
        renamed.push_back(result_for(node, renamed[node.operands[0]], results));
        continue;
      }
      ir::Node copy = node;
      for (NodeId& operand : copy.operands) operand = renamed[operand];
      if (node.op == Op::measure) {
        renamed.push_back(copy.operands.front());
        block.nodes.push_back(add(std::move(copy)));
        flat_.controls[block.nodes.back()].predicate = renamed.back();
        measures_.push_back(block.nodes.back());
        continue;
      }
      std::vector<NodeId> own_results;
      renamed.push_back(is_control(node.op) ? add_control(copy, own_results) : add(std::move(copy)));
      if (is_control(node.op)) results[renamed.back()] = std::move(own_results);
      if (node.op == Op::linalg) add_linalg_results(renamed.back());
      block.nodes.push_back(renamed.back());
    }
    for (const ir::Output& output : graph.outputs) block.outputs.push_back(renamed[output.node]);
    return block;
  }

  void add_linalg_results(NodeId id) {
    const ir::DType dtype = flat_[flat_[id].operands.front()].dtype;
    std::vector<NodeId>& results = flat_.linalg_results[id];
    for (ir::LinalgResult& result : linalg_results(flat_.graph, flat_[id])) {
      const ir::Projection projection{static_cast<int>(results.size())};
      results.push_back(
          add({Op::result, dtype, std::move(result.shape), {id}, projection, flat_[id].origin}));
    }
  }

  // The node that stands for a result node of `owner`.
  NodeId result_for(const ir::Node& node, NodeId owner,
                    const absl::flat_hash_map<NodeId, std::vector<NodeId>>& results_of_controls) {
    const int index = node.as<ir::Projection>().index;
    if (flat_[owner].op != Op::linalg) return results_of_controls.at(owner)[index];
    const NodeId result = flat_.linalg_results.at(owner)[index];
    if (flat_[result].shape == node.shape) return result;
    // The node writes the same extents in another way.
    ir::IndexMap whole;
    for (int axis = 0; axis < node.rank(); ++axis) whole.source_index.push_back(ir::Expr::variable(axis));
    return add({Op::view, node.dtype, node.shape, {result}, std::move(whole), node.origin});
  }

  static bool never_changes(const ir::Iteration& loop, int state) {
    const ir::Node& next = (*loop.body)[loop.body->outputs[state].node];
    return next.op == Op::input && next.as<ir::Input>().index == state && (loop.count || state > 0);
  }

  // `results` receives the node that stands for each result.
  NodeId add_control(const ir::Node& node, std::vector<NodeId>& results) {
    Control control{.first_node = flat_.graph.size()};
    std::vector<NodeId> inputs(node.operands.begin(), node.operands.end());
    const auto* loop = std::get_if<ir::Iteration>(&node.attributes);
    const int carried = loop == nullptr ? 0 : loop->carried;
    for (int state = 0; state < carried; ++state) {
      if (never_changes(*loop, state)) continue;
      control.initial.push_back(inputs[state]);
      inputs[state] =
          add({Op::input, flat_[inputs[state]].dtype, flat_[inputs[state]].shape, {}, {}, node.origin});
      control.parameters.push_back(inputs[state]);
    }
    for (const ir::Region* region : regions_of(node)) control.blocks.push_back(add_block(**region, &inputs));
    const NodeId id = add({node.op, node.dtype, {}, {}, {}, node.origin});

    const std::vector<NodeId> outputs = control.blocks.front().outputs;
    if (loop != nullptr) control.blocks.front().outputs.clear();
    for (int index = 0; index < std::ssize(outputs); ++index) {
      if (index < carried && never_changes(*loop, index)) {
        results.push_back(inputs[index]);
        continue;
      }
      if (loop != nullptr) control.blocks.front().outputs.push_back(outputs[index]);
      const ir::Projection projection{static_cast<int>(control.results.size())};
      results.push_back(add({Op::result,
                             flat_[outputs[index]].dtype,
                             result_shape(node, index),
                             {id},
                             projection,
                             node.origin}));
      control.results.push_back(results.back());
    }
    if (loop == nullptr) {
      control.predicate = node.operands.front();
    } else {
      control.counter = loop->counter;
      control.count = loop->count;
    }
    link(id, control);
    flat_.controls[id] = std::move(control);
    return id;
  }

  void link(NodeId id, const Control& control) {
    if (!control.count)
      needs_[id].push_back(control.is_loop() ? control.parameters.front() : control.predicate);
    for (size_t k = 0; k < control.results.size(); ++k) {
      std::vector<NodeId>& needs = needs_[control.results[k]];
      if (k < control.parameters.size()) {
        needs.push_back(control.parameters[k]);
        needs_[control.parameters[k]] = {control.initial[k], control.blocks.front().outputs[k]};
      } else {
        for (const Block& block : control.blocks) needs.push_back(block.outputs[k]);
      }
    }
  }

  void mark_live(std::vector<NodeId> wanted) {
    is_live_.resize(needs_.size());
    while (!wanted.empty()) {
      const NodeId id = wanted.back();
      wanted.pop_back();
      if (is_live_[id]) continue;
      is_live_[id] = true;
      wanted.insert(wanted.end(), needs_[id].begin(), needs_[id].end());
    }
  }

  void prune(Block& block) {
    std::erase_if(block.nodes, [&](NodeId id) { return !is_live_[id]; });
    for (const NodeId id : block.nodes) {
      if (is_control(flat_[id].op)) prune(flat_.controls.at(id));
    }
  }

  void prune(Control& control) {
    for (auto k = std::ssize(control.results); k-- > 0;) {
      const bool is_carried = k < std::ssize(control.parameters);
      if (!is_live_[control.results[k]]) control.results[k] = kNoNode;
      if (is_carried ? is_live_[control.parameters[k]] : control.results[k] != kNoNode) continue;
      const auto drop = [k](std::vector<NodeId>& nodes) { nodes.erase(nodes.begin() + k); };
      drop(control.results);
      for (Block& block : control.blocks) drop(block.outputs);
      if (!is_carried) continue;
      drop(control.parameters);
      drop(control.initial);
    }
    for (int k = 0; k < std::ssize(control.results); ++k) {
      if (control.results[k] != kNoNode) flat_.graph.nodes[control.results[k]].attributes = ir::Projection{k};
    }
    for (Block& block : control.blocks) prune(block);
    find_captured(control);
  }

  void find_captured(Control& control) const {
    std::vector<NodeId>& captured = control.captured;
    const auto use = [&](const auto& nodes) { captured.insert(captured.end(), nodes.begin(), nodes.end()); };
    for (const Block& block : control.blocks) {
      use(block.outputs);
      for (const NodeId id : block.nodes) {
        use(flat_[id].operands);
        if (!is_control(flat_[id].op)) continue;
        const Control& inner = flat_.controls.at(id);
        use(inner.initial);
        use(inner.captured);
        if (!inner.is_loop()) captured.push_back(inner.predicate);
      }
    }
    std::erase_if(captured, [&](NodeId id) { return id >= control.first_node; });
    std::ranges::sort(captured);
    captured.erase(std::unique(captured.begin(), captured.end()), captured.end());
  }

  FlatGraph flat_;
  std::vector<int> formula_lengths_;
  std::vector<std::vector<NodeId>> needs_;  // for each node, what is live if it is
  std::vector<bool> is_live_;
  std::vector<NodeId> measures_;
};

}  // namespace

FlatGraph flatten(const ir::Graph& graph) { return Flattener().run(graph); }

}  // namespace plait::passes
