#include "passes/cost/node_costs.h"

#include <algorithm>

#include "passes/cost/prices.h"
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

// How a node is read.
struct Demand {
  int consumers = 0;
  bool is_read_in_place = false;
  double viewed = 0;  // elements, by all the views of it that are no broadcasts
  bool must_be_stored = false;
};

std::vector<Demand> find_demands(const ir::Graph& graph, ir::SizeOracle& sizes) {
  std::vector<Demand> demands(graph.nodes.size());
  for (const ir::Output& output : graph.outputs) demands[output.node].must_be_stored = true;
  for (const ir::Node& node : graph.nodes) {
    for (const ir::NodeId operand : node.operands) {
      Demand& demand = demands[operand];
      ++demand.consumers;
      demand.is_read_in_place |= node.op != ir::Op::view;
      if (node.op == ir::Op::view && !is_broadcast(node)) demand.viewed += count_elements(node.shape, sizes);
    }
    if (node.op == ir::Op::gather || is_search(node.op)) demands[node.operands[0]].must_be_stored = true;
  }
  return demands;
}

}  // namespace

Exprs reduced_extents(const ir::Graph& graph, const ir::Node& reduce) {
  Exprs extents;
  for (const int axis : reduce.as<ir::Reduction>().axes)
    extents.push_back(graph[reduce.operands[0]].shape[axis]);
  return extents;
}

bool pays_to_store(const NodeCost& cost, double repeated, double price) {
  // Little work hides behind the loads, until it is repeated for many taps.
  constexpr double kManyTaps = 16;
  const double work = cost.work > kAsCheapAsALoad             ? cost.work
                      : repeated >= kManyTaps * cost.elements ? cost.work - 1
                                                              : 0;
  return repeated * work > cost.elements * price + kLaunch;
}

std::vector<NodeCost> node_costs(const ir::Graph& graph, const std::vector<ProductRole>& roles,
                                 const ir::Target& target, ir::SizeOracle& sizes) {
  const std::vector<Demand> demands = find_demands(graph, sizes);
  std::vector<NodeCost> costs;
  costs.reserve(graph.nodes.size());
  for (const ir::Node& node : graph.nodes) {
    NodeCost cost{.elements = count_elements(node.shape, sizes),
                  .work = static_cast<double>(info(node.op).cost)};
    const bool broadcasts = node.op == ir::Op::view && is_broadcast(node);
    // Each is a lower bound on the work behind the operands, of which they may share much.
    double shares = 0;
    double costliest = 0;
    for (const ir::NodeId id : node.operands) {
      const NodeCost& operand = costs[id];
      cost.sources |= operand.sources;
      const bool is_loaded = operand.is_stored || graph[id].op == ir::Op::input || operand.reduced > 0;
      cost.largest_load = std::max(cost.largest_load, is_loaded ? operand.elements : operand.largest_load);
      if (std::holds_alternative<ir::Lookup>(node.attributes) && id == node.operands[0])
        continue;  // in memory
      cost.pattern = std::max(cost.pattern, operand.pattern);
      if (graph[id].rank() == 0 && node.rank() > 0) continue;
      // A view reads other elements than its siblings do, so it shares no work with them.
      const int sharing = node.op == ir::Op::view ? 1 : demands[id].consumers;
      const double work = operand.is_stored || broadcasts ? std::min(operand.work, 1.0) : operand.work;
      shares += work / sharing;
      costliest = std::max(costliest, work);
      if (!broadcasts) cost.reduced = std::max(cost.reduced, operand.reduced);
    }

    cost.work += std::max(shares, costliest);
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
              .largest_load = cost.elements,
              .sources = continues ? costs[node.operands[0]].sources : uint64_t{1} << (costs.size() % 64)};
    } else if (is_ordering(node.op)) {
      cost = {.elements = cost.elements,
              .work = 1,
              .largest_load = cost.elements,
              .sources = uint64_t{1} << (costs.size() % 64)};
    } else if (node.op == ir::Op::concat && is_tiny(node.shape.back()) &&
               node.as<ir::Concatenation>().axis == node.rank() - 1) {
      // That axis is unrolled, so each element comes from its own part alone.
      cost.work /= static_cast<double>(node.operands.size());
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
    if (roles[costs.size()].ends_epilogue || roles[costs.size()].ends_transform || node.op == ir::Op::fourier)
      cost = {.elements = cost.elements, .work = 1, .largest_load = cost.elements, .sources = cost.sources};
    cost.work = std::min(cost.work, kMaxWork);
    const Demand& demand = demands[costs.size()];
    const double repeated = demand.viewed - (demand.is_read_in_place ? 0 : cost.elements);
    cost.is_stored = demand.must_be_stored ||
                     (node.op != ir::Op::view && pays_to_store(cost, repeated, price_of_staging(target)));
    costs.push_back(cost);
  }
  return costs;
}

}  // namespace plait::passes
