#include "passes/fusion/chains.h"

#include <algorithm>

#include <absl/container/btree_set.h>

#include "ir/graph/chain.h"
#include "passes/cost/node_costs.h"
#include "passes/vocabulary.h"

namespace plait::passes {
namespace {

// Looking no further keeps the pass linear.
constexpr size_t kMaxFormula = 64;
// Each has panels of its own in scratch memory, or a tile in a GPU's registers.
constexpr size_t kMaxDots = 2;
// The first size class ends here.
constexpr double kMinVaryingSide = 32;

bool is_dot(const ir::Node& node) {
  return node.op == ir::Op::reduce && node.as<ir::Reduction>().combiner == ir::Combiner::dot;
}

// The dots that elementwise ops lead from to the table. None, if another node needs one of those values.
std::vector<ir::NodeId> private_dots_behind(const ir::Graph& graph, const Consumers& consumers,
                                            ir::NodeId table) {
  absl::btree_set<ir::NodeId> formula = {table};
  for (std::vector<ir::NodeId> open = {table}; !open.empty();) {
    const ir::Node& node = graph[open.back()];
    open.pop_back();
    if (formula.size() > kMaxFormula) return {};
    if (!is_elementwise(node.op)) continue;
    for (const ir::NodeId operand : node.operands) {
      if (graph[operand].rank() == node.rank() && formula.insert(operand).second) open.push_back(operand);
    }
  }

  std::vector<ir::NodeId> dots;
  absl::btree_set<ir::NodeId> from_dots;
  for (const ir::NodeId id : formula) {
    if (is_dot(graph[id])) {
      dots.push_back(id);
    } else if (!from_dots.contains(id)) {
      continue;
    }
    if (id == table) break;
    for (const ir::NodeId consumer : consumers[id]) {
      if (!formula.contains(consumer) || !is_elementwise(graph[consumer].op)) return {};
      from_dots.insert(consumer);
    }
  }
  return dots;
}

// The axes of a dot's result along which one of its operands varies.
VariableSet result_axes_used_by(const ir::Graph& graph, const ir::Node& dot, ir::NodeId operand) {
  const VariableSet used = axes_used_by(graph, operand);
  VariableSet axes;
  int kept = 0;
  for (const int axis : VariableSet::below(graph[operand].rank()) - dot.as<ir::Reduction>().axes) {
    if (used.contains(axis)) axes.insert(kept);
    ++kept;
  }
  return axes;
}

// One operand of a reduction, as a candidate. The table has a side of keys, which the reduction runs along,
// and one of queries, which it keeps.
class Candidate {
 public:
  Candidate(const ir::Graph& graph, const ir::Node& reduction, size_t side, ir::SizeOracle& sizes)
      : graph_(graph), reduction_(reduction), operand_(reduction.operands[side]), sizes_(sizes) {
    if (is_dot(reduction)) values_ = reduction.operands[1 - side];
    const ir::Node& operand = graph[operand_];
    table_ = operand.op == ir::Op::view && operand.operands.size() == 1 ? operand.operands[0] : operand_;
  }

  std::optional<ir::NodeId> table_if_chained(const Consumers& consumers) && {
    if (consumers[operand_].size() != 1 || consumers[table_].size() != 1) return std::nullopt;
    dots_ = private_dots_behind(graph_, consumers, table_);
    if (dots_.empty() || dots_.size() > kMaxDots || !find_narrow_extents()) return std::nullopt;

    const VariableSet reduced = reduction_.as<ir::Reduction>().axes;
    const std::optional<int> keys = table_axis_along(reduced.last());
    if (!keys || !is_long(*keys)) return std::nullopt;
    VariableSet others = axes_used_by(graph_, operand_) - reduced;
    if (values_) others = others - axes_used_by(graph_, *values_);
    for (const int axis : others) {
      const std::optional<int> queries = table_axis_along(axis);
      if (queries && are_sides_of_products(*queries, *keys) && is_long(*queries)) return table_;
    }
    return std::nullopt;
  }

 private:
  // The depth of each dot, and the width of the result. Gives whether they suit a chain.
  bool find_narrow_extents() {
    for (const ir::NodeId id : dots_) {
      const ir::Node& dot = graph_[id];
      if (dot.dtype != reduction_.dtype || dot.as<ir::Reduction>().fixed_order) return false;
      narrow_.push_back(product(reduced_extents(graph_, dot)));
    }
    const ir::Node& operand = graph_[operand_];
    size_t widths = 0;
    for (const int axis : VariableSet::below(operand.rank()) - axes_used_by(graph_, operand_)) {
      if (operand.shape[axis] == 1) continue;
      if (reduction_.as<ir::Reduction>().axes.contains(axis)) return false;
      narrow_.push_back(operand.shape[axis]);
      ++widths;
    }
    return widths == (values_ ? 1U : 0U) && std::ranges::all_of(narrow_, [&](const Expr& extent) {
             return sizes_.assume_nonnegative(ir::kMaxChainWidth - extent);
           });
  }

  // The one that is exactly this axis of the reduction's operand, if there is one.
  std::optional<int> table_axis_along(int axis) const {
    if (operand_ == table_) return axis;
    const Exprs& index = graph_[operand_].as<ir::IndexMap>().source_index;
    const auto found = std::ranges::find(index, Expr::variable(axis));
    return found == index.end() ? std::nullopt : std::optional(static_cast<int>(found - index.begin()));
  }

  // Whether no operand of a dot varies along both.
  bool are_sides_of_products(int queries, int keys) const {
    return std::ranges::all_of(dots_, [&](ir::NodeId dot) {
      return std::ranges::none_of(graph_[dot].operands, [&](ir::NodeId operand) {
        const VariableSet used = result_axes_used_by(graph_, graph_[dot], operand);
        return used.contains(queries) && used.contains(keys);
      });
    });
  }

  // A side that varies beside a fixed width counts as long: the plan may have to serve any length.
  bool is_long(int table_axis) const {
    const Expr& side = graph_[table_].shape[table_axis];
    if (!side.is_constant() && std::ranges::all_of(narrow_, &Expr::is_constant))
      return sizes_.approximate(side) >= kMinVaryingSide;
    return sizes_.assume_nonnegative(side - ir::kMinChainSide) &&
           std::ranges::all_of(narrow_, [&](const Expr& extent) {
             return sizes_.assume_nonnegative(side - extent * ir::kMinChainExpansion);
           });
  }

  const ir::Graph& graph_;
  const ir::Node& reduction_;
  ir::NodeId operand_;
  ir::SizeOracle& sizes_;
  ir::NodeId table_;  // the operand, or what that is a view of
  std::optional<ir::NodeId> values_;
  std::vector<ir::NodeId> dots_;
  Exprs narrow_;
};

}  // namespace

std::optional<ir::NodeId> find_chained_scores(const ir::Graph& graph, const Consumers& consumers,
                                              ir::NodeId reduction, ir::SizeOracle& sizes) {
  const ir::Node& node = graph[reduction];
  if (!is_float(node.dtype) || node.as<ir::Reduction>().axes.empty()) return std::nullopt;
  for (size_t side = 0; side < node.operands.size(); ++side) {
    if (const auto table = Candidate(graph, node, side, sizes).table_if_chained(consumers)) return table;
  }
  return std::nullopt;
}

}  // namespace plait::passes
