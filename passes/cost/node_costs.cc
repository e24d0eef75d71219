#include "passes/cost/node_costs.h"

#include <algorithm>

#include "passes/fusion/groups.h"
#include "passes/vocabulary.h"

namespace plait::passes {
namespace {

double count_elements(const Exprs& shape, ir::SizeOracle& sizes) {
  double count = 1;
  for (const Expr& extent : shape) count *= sizes.approximate(extent);
  return count;
}

bool is_broadcast(const ir::Node& view) {
  VariableSet used;
  for (const Expr& index : view.as<ir::IndexMap>().source_index) used |= index.variables();
  for (int axis = 0; axis < view.rank(); ++axis) {
    if (view.shape[axis] != 1 && !used.contains(axis)) return true;
  }
  return false;
}

}  // namespace

Exprs reduced_extents(const ir::Graph& graph, const ir::Node& reduce) {
  Exprs extents;
  for (const int axis : reduce.as<ir::Reduction>().axes)
    extents.push_back(graph[reduce.operands[0]].shape[axis]);
  return extents;
}

std::vector<NodeCost> node_costs(const ir::Graph& graph, const std::vector<ProductRole>& roles,
                                 ir::SizeOracle& sizes) {
  std::vector<NodeCost> costs;
  costs.reserve(graph.nodes.size());
  for (const ir::Node& node : graph.nodes) {
    NodeCost cost{.elements = count_elements(node.shape, sizes),
                  .work = static_cast<double>(info(node.op).cost)};
    const bool broadcasts = node.op == ir::Op::view && is_broadcast(node);
    for (const ir::NodeId id : node.operands) {
      const NodeCost& operand = costs[id];
      cost.sources |= operand.sources;
      if (std::holds_alternative<ir::Lookup>(node.attributes) && id == node.operands[0])
        continue;  // in memory
      cost.pattern = std::max(cost.pattern, operand.pattern);
      if (graph[id].rank() == 0 && node.rank() > 0) continue;
      cost.work += broadcasts ? std::min(operand.work, 1.0) : operand.work;
      if (!broadcasts) cost.reduced = std::max(cost.reduced, operand.reduced);
    }

    if (node.op == ir::Op::input) {
      cost.work = 1;
      const auto& input = node.as<ir::Input>();
      cost.sources = uint64_t{1} << (input.view_of.value_or(input.index) % 64);
    } else if (changes_base(node.op)) {
      // It is memory, like an input, and the same memory as the updates that it follows.
      const ir::Node& base = graph[node.operands[0]];
      const bool continues = base.op == ir::Op::input || changes_base(base.op);
      cost = {.elements = cost.elements,
              .work = 1,
              .sources = continues ? costs[node.operands[0]].sources : uint64_t{1} << (costs.size() % 64)};
    } else if (is_ordering(node.op)) {
      cost = {.elements = cost.elements, .work = 1, .sources = uint64_t{1} << (costs.size() % 64)};
    } else if (node.op == ir::Op::reduce) {
      const double taken_in = costs[node.operands[0]].elements;
      if (is_tiny(product(reduced_extents(graph, node)))) {
        cost.work *= taken_in / cost.elements;
      } else {
        cost.work = 1;
        cost.reduced = taken_in;
        cost.pattern = node.as<ir::Reduction>().axes.bits();
      }
    }
    // Most often it is stored, and those who use it load it.
    if (roles[costs.size()].ends_epilogue)
      cost = {.elements = cost.elements, .work = 1, .sources = cost.sources};
    cost.work = std::min(cost.work, kMaxWork);
    costs.push_back(cost);
  }
  return costs;
}

}  // namespace plait::passes
