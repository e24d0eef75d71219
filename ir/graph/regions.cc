#include "ir/graph/regions.h"

#include <algorithm>
#include <utility>

#include "ir/graph/graph_exprs.h"

namespace plait::ir {
namespace {

void visit_nested(const Node& node, std::vector<Counter>& counters, NestedVisitor visit) {
  visit(node, counters);
  const std::optional<Counter> counter = counter_of(node);
  if (counter) counters.push_back(*counter);
  for (const Region* region : regions_of(node)) {
    for (const Node& inner : (*region)->nodes) visit_nested(inner, counters, visit);
  }
  if (counter) counters.pop_back();
}

// `renamed` has the old number of each counter around the graph, and the new ones start at `first`. Returns
// the deepest nesting.
int renumber_counters(Graph& graph, int first, std::vector<int>& renamed) {
  const auto rename = [&](const Atom& leaf) {
    const auto found = std::find(renamed.rbegin(), renamed.rend(), leaf.id);
    if (leaf.kind != Atom::Kind::size || found == renamed.rend()) return Expr(leaf);
    return Expr::size(first + static_cast<int>(renamed.rend() - found) - 1);
  };
  int deepest = static_cast<int>(renamed.size());
  for (Node& node : graph.nodes) {
    if (!renamed.empty()) for_each_own_expr(node, [&](Expr& expr) { expr = expr.replace(rename); });
    auto* loop = std::get_if<Iteration>(&node.attributes);
    if (loop != nullptr) {
      const int old = std::exchange(loop->counter, first + static_cast<int>(renamed.size()));
      renamed.push_back(loop->count ? old : -1);
    }
    for (Region* region : regions_of(node)) {
      Graph inner = **region;
      deepest = std::max(deepest, renumber_counters(inner, first, renamed));
      *region = Region(std::move(inner));
    }
    if (loop != nullptr) renamed.pop_back();
  }
  return deepest;
}

}  // namespace

Region::Region(Graph graph) : graph_(std::make_shared<const Graph>(std::move(graph))) {}

bool Region::operator==(const Region& other) const { return graph_ == other.graph_ || **this == *other; }

absl::InlinedVector<Region*, 2> regions_of(Node& node) {
  if (auto* loop = std::get_if<Iteration>(&node.attributes)) return {&loop->body};
  if (auto* branches = std::get_if<Branches>(&node.attributes))
    return {&branches->if_true, &branches->if_false};
  return {};
}

absl::InlinedVector<const Region*, 2> regions_of(const Node& node) {
  const absl::InlinedVector<Region*, 2> regions = regions_of(const_cast<Node&>(node));
  return {regions.begin(), regions.end()};
}

bool has_regions(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const Node& node) { return is_control(node.op); });
}

bool has_several_results(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const Node& node) { return has_results(node.op); });
}

std::optional<Counter> counter_of(const Node& node) {
  const auto* loop = std::get_if<Iteration>(&node.attributes);
  if (loop == nullptr || !loop->count) return std::nullopt;
  return Counter{loop->counter, *loop->count};
}

Graph change_regions(Graph graph, absl::FunctionRef<Graph(Graph)> change) {
  for (Node& node : graph.nodes) {
    for (Region* region : regions_of(node)) *region = Region(change(**region));
  }
  return graph;
}

void for_each_nested_node(const Node& node, NestedVisitor visit) {
  std::vector<Counter> counters;
  visit_nested(node, counters, visit);
}

Graph number_counters(Graph graph) {
  std::vector<int> renamed;
  graph.size_count += renumber_counters(graph, graph.size_count, renamed);
  return graph;
}

Graph without_rules(Graph graph) {
  graph.rules.clear();
  return change_regions(std::move(graph), without_rules);
}

Exprs result_shape(const Node& control, int index) {
  const Graph& region = **regions_of(control).front();
  Exprs shape = region[region.outputs[index].node].shape;
  const auto* loop = std::get_if<Iteration>(&control.attributes);
  if (loop != nullptr && index >= loop->carried) shape.insert(shape.begin(), loop->count.value());
  return shape;
}

}  // namespace plait::ir
