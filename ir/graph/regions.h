// Facts about the nodes that own regions: loops and branches.
#pragma once

#include <vector>

#include <absl/container/inlined_vector.h>
#include <absl/functional/function_ref.h>

#include "ir/algebra/counters.h"
#include "ir/graph/graph.h"

namespace plait::ir {

// How many regions may lie around a node.
inline constexpr int kMaxNesting = 16;

// None, unless the node is a loop or a cond.
absl::InlinedVector<const Region*, 2> regions_of(const Node& node);
absl::InlinedVector<Region*, 2> regions_of(Node& node);

bool has_regions(const Graph& graph);
// Whether it has a loop, a cond or a linalg, at each of which a plan is cut.
bool has_several_results(const Graph& graph);

// The counter of a loop that has one.
std::optional<Counter> counter_of(const Node& node);

// Replaces each region of the graph's own nodes by what `change` makes of it.
Graph change_regions(Graph graph, absl::FunctionRef<Graph(Graph)> change);

// Calls `visit` for the node, and then for every node inside it, with the counters of the loops between.
using NestedVisitor = absl::FunctionRef<void(const Node&, std::span<const Counter>)>;
void for_each_nested_node(const Node& node, NestedVisitor visit);

// Gives the counters the numbers that follow the graph's own sizes, one for each depth of nesting, and counts
// them among its sizes. An array of sizes can then hold them too.
Graph number_counters(Graph graph);

// Takes the CompositeRules out of the graph and its regions.
Graph without_rules(Graph graph);

// The shape of one result of a loop or a cond.
Exprs result_shape(const Node& control, int index);

}  // namespace plait::ir
