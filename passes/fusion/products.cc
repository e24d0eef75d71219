#include "passes/fusion/products.h"

#include <algorithm>

#include <absl/container/btree_set.h>

#include "passes/cost/node_costs.h"
#include "passes/fusion/chains.h"
#include "passes/vocabulary.h"

namespace plait::passes {
namespace {

// Below this many terms a dot is a reduction like any other, and a launch would cost more than it does.
constexpr double kMinTerms = 1 << 13;
// Looking no further keeps the pass linear.
constexpr size_t kMaxEpilogue = 96;
// Of arithmetic on converted codes: a zero point, a scale, and an offset or a rounding to a half type.
constexpr int kMaxWideningSteps = 3;
constexpr int kNever = 1 << 20;

bool is_plain_view(const ir::Node& node) { return node.op == ir::Op::view && node.operands.size() == 1; }

class RoleFinder {
 public:
  RoleFinder(const ir::Graph& graph, ir::SizeOracle& sizes)
      : graph_(graph), sizes_(sizes), roles_(graph.nodes.size()) {}

  std::vector<ProductRole> run() && {
    for (ir::NodeId id = 0; id < graph_.size(); ++id) {
      const ir::Node& node = graph_[id];
      if (node.op == ir::Op::fourier) transforms_.push_back(id);
      if (node.op != ir::Op::reduce) continue;
      const auto& reduction = node.as<ir::Reduction>();
      if (reduction.fixed_order) continue;
      const bool may_end_chain = reduction.combiner == ir::Combiner::logsumexp && !contractions_.empty();
      if (is_contraction(reduction.combiner) || may_end_chain) contractions_.push_back(id);
    }
    if (contractions_.empty() && transforms_.empty()) return std::move(roles_);
    link_consumers();
    for (const ir::NodeId id : transforms_) {
      const std::vector<ir::NodeId> epilogue = epilogue_of(id);
      for (const ir::NodeId member : epilogue) roles_[member].follows_transform = true;
      roles_[epilogue.back()].ends_transform = true;
    }
    // From the last, so that a dot knows whether it gives scores.
    std::for_each(contractions_.rbegin(), contractions_.rend(), [&](ir::NodeId id) { consider(id); });
    mark_masks();
    mark_widened_operands();
    return std::move(roles_);
  }

 private:
  void mark_masks() {
    for (ir::NodeId id = graph_.size() - 1; id >= 0; --id) {
      const ir::Node& node = graph_[id];
      if (!(roles_[id].in_scores || roles_[id].in_mask) ||
          !(is_elementwise(node.op) || node.op == ir::Op::view))
        continue;
      for (const ir::NodeId operand : node.operands) roles_[operand].in_mask = !roles_[operand].in_scores;
    }
  }

  // How many ops each node is from a conversion of narrower values, or from an op that takes their bits
  // apart.
  std::vector<int> steps_from_narrow_values() const {
    using enum ir::Op;
    std::vector<int> steps;
    for (const ir::Node& node : graph_.nodes) {
      int count = kNever;
      for (const ir::NodeId operand : node.operands) count = std::min(count, steps[operand]);
      const DType from = node.operands.empty() ? node.dtype : graph_[node.operands[0]].dtype;
      if (node.op == cast &&
          (byte_size(from) < byte_size(node.dtype) || (is_integer(from) && is_float(node.dtype)))) {
        // What is computed from halves is no dequantization.
        count = is_integer(from) ? 0 : kMaxWideningSteps;
      } else if (is_integer(node.dtype) && (node.op == bit_and || node.op == shift_right)) {
        count = 0;
      } else if (node.op == add || node.op == sub || node.op == mul ||
                 (node.op == cast && count < kMaxWideningSteps)) {
        ++count;
      } else if (node.op != view && node.op != concat &&
                 !(is_integer(node.dtype) && info(node.op).cost <= 2 && is_elementwise(node.op))) {
        count = kNever;
      }
      steps.push_back(count);
    }
    return steps;
  }

  void mark_widened_operands() {
    const std::vector<int> steps = steps_from_narrow_values();
    for (ir::NodeId id = graph_.size() - 1; id >= 0; --id) {
      const ir::Node& node = graph_[id];
      const bool is_dot = roles_[id].is_product && node.as<ir::Reduction>().combiner == ir::Combiner::dot;
      if (!is_dot && !roles_[id].widens_operand) continue;
      for (const ir::NodeId operand : node.operands) {
        const auto is_widening = [&](ir::NodeId user) {
          return roles_[user].is_product || roles_[user].widens_operand;
        };
        // A lone conversion is as cheap as a load for its other users too.
        roles_[operand].widens_operand =
            steps[operand] <= kMaxWideningSteps &&
            (graph_[operand].op == ir::Op::cast || std::ranges::all_of(consumers_[operand], is_widening));
      }
    }
  }

  void link_consumers() {
    consumers_.resize(graph_.nodes.size());
    is_scores_.resize(graph_.nodes.size());
    for (ir::NodeId id = 0; id < graph_.size(); ++id) {
      for (const ir::NodeId operand : graph_[id].operands) consumers_[operand].push_back(id);
    }
  }

  double iterations(const Exprs& shape, VariableSet axes) const {
    double count = 1;
    for (const int axis : axes) count *= sizes_.approximate(shape[axis]);
    return count;
  }

  // Whether it has an element for each of the operand's, so that the same loops can compute both.
  bool moves_in_step(const ir::Node& node, const ir::Node& operand) const {
    if (is_elementwise(node.op)) return node.rank() == operand.rank();
    return is_plain_view(node) && sizes_.assume_equal(product(node.shape), product(operand.shape));
  }

  // A transform's kernel can also take the complex parts apart, join them again, and leave out frequencies.
  bool follows_transform(const ir::Node& node, const ir::Node& operand) const {
    if (node.op == ir::Op::concat)
      return node.as<ir::Concatenation>().axis == node.rank() - 1 && is_tiny(node.shape.back());
    if (!is_plain_view(node)) return moves_in_step(node, operand);
    return sizes_.approximate(product(node.shape)) <= sizes_.approximate(product(operand.shape));
  }

  bool widens(const ir::Node& node) const {
    return node.op == ir::Op::cast && byte_size(graph_[node.operands[0]].dtype) < byte_size(node.dtype);
  }

  // The nodes up to the last one that every path from the product leads through. That one is stored, so it is
  // no view, and no wider copy of the one before.
  std::vector<ir::NodeId> epilogue_of(ir::NodeId start) const {
    std::vector<ir::NodeId> nodes;
    size_t length = 1;
    for (absl::btree_set<ir::NodeId> open = {start}; !open.empty() && nodes.size() < kMaxEpilogue;) {
      const ir::NodeId id = nodes.emplace_back(*open.begin());
      open.erase(open.begin());
      if (open.empty() && graph_[id].op != ir::Op::view && !widens(graph_[id])) length = nodes.size();
      const auto follows = [&](ir::NodeId next) {
        return graph_[start].op == ir::Op::fourier ? follows_transform(graph_[next], graph_[id])
                                                   : moves_in_step(graph_[next], graph_[id]);
      };
      if (is_scores_[id] || !std::ranges::all_of(consumers_[id], follows)) break;
      open.insert(consumers_[id].begin(), consumers_[id].end());
    }
    nodes.resize(length);
    return nodes;
  }

  // If the reduction ends a chain, this notes its scores.
  bool ends_chain(ir::NodeId id) {
    const std::optional<ir::NodeId> scores = find_chained_scores(graph_, consumers_, id, sizes_);
    if (scores) is_scores_[*scores] = roles_[id].takes_scores = true;
    return scores.has_value();
  }

  void consider(ir::NodeId id) {
    const ir::Node& node = graph_[id];
    const auto& reduction = node.as<ir::Reduction>();
    if (reduction.combiner == ir::Combiner::logsumexp && !ends_chain(id)) return;
    const std::vector<ir::NodeId> epilogue = epilogue_of(id);
    const bool gives_scores = reduction.combiner == ir::Combiner::dot && is_scores_[epilogue.back()];
    if (!gives_scores && is_tiny(product(reduced_extents(graph_, node)))) return;
    if (reduction.combiner == ir::Combiner::softmax_dot) {
      ir::NodeId scores = node.operands[0];
      while (is_plain_view(graph_[scores])) scores = graph_[scores].operands[0];
      is_scores_[scores] = roles_[id].takes_scores = true;
    } else if (reduction.combiner == ir::Combiner::dot && !gives_scores) {
      const Exprs& space = graph_[node.operands[0]].shape;
      if (!ends_chain(id) &&
          iterations(space, VariableSet::below(static_cast<int>(space.size()))) < kMinTerms)
        return;
      const VariableSet left = axes_used_by(graph_, node.operands[0]) - reduction.axes;
      const VariableSet right = axes_used_by(graph_, node.operands[1]) - reduction.axes;
      roles_[id].has_matrices =
          std::min(iterations(space, left - right), iterations(space, right - left)) > kTinyExtent;
    }
    roles_[id].is_product = true;
    roles_[epilogue.back()].ends_epilogue = true;
    for (const ir::NodeId member : epilogue) {
      roles_[member].in_epilogue = true;
      roles_[member].in_scores |= gives_scores;
    }
  }

  const ir::Graph& graph_;
  ir::SizeOracle& sizes_;
  std::vector<ProductRole> roles_;
  std::vector<ir::NodeId> contractions_;  // and each logsumexp after the first of them
  std::vector<ir::NodeId> transforms_;
  Consumers consumers_;
  std::vector<bool> is_scores_;
};

}  // namespace

VariableSet axes_used_by(const ir::Graph& graph, ir::NodeId id) {
  const ir::Node& node = graph[id];
  VariableSet used;
  if (node.op == ir::Op::input) {
    for (int axis = 0; axis < node.rank(); ++axis) {
      if (node.as<ir::Input>().strides[axis] != 0) used.insert(axis);
    }
    return used;
  }
  if (node.op != ir::Op::view) return VariableSet::below(node.rank());
  const ir::NodeId source = node.operands[0];
  const VariableSet varying = graph[source].op == ir::Op::input ? axes_used_by(graph, source)
                                                                : VariableSet::below(graph[source].rank());
  for (const int axis : varying) used |= node.as<ir::IndexMap>().source_index[axis].variables();
  for (const Expr& condition : node.as<ir::IndexMap>().conditions) used |= condition.variables();
  return used;
}

std::vector<ProductRole> find_product_roles(const ir::Graph& graph, ir::SizeOracle& sizes) {
  return RoleFinder(graph, sizes).run();
}

}  // namespace plait::passes
