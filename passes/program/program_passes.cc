#include "passes/program/program_passes.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "ir/algebra/index_range.h"
#include "ir/check.h"
#include "ir/graph/regions.h"
#include "passes/graph/drop_dead_nodes.h"
#include "passes/graph/fold_constants.h"
#include "passes/graph/fold_views.h"
#include "passes/graph/merge_common_nodes.h"
#include "passes/graph/widen_halves.h"

namespace plait::passes {
namespace {

using ir::Expr, ir::Graph, ir::Node, ir::Op;

bool is_linear(const Expr& index) {
  for (const int variable : index.variables()) {
    const std::optional<Expr> step = index.coefficient(variable);
    if (!step || !step->variables().empty()) return false;
  }
  return true;
}

// A simplified index may hide why it is in range, and a file's reader has to see that. So it gets a clamp or
// a condition, which changes no value.
void show_indices_in_range(Node& view, const ir::Exprs& source_shape) {
  auto& map = std::get<ir::IndexMap>(view.attributes);
  ir::CheckedArithmetic arithmetic;
  std::vector<ir::Interval> positions;
  for (const Expr& extent : view.shape) positions.push_back({0, extent - 1});
  const auto is_clear = [&](const Expr& margin) {
    const auto implies_it = [&](const Expr& condition) {
      return (margin - condition).as_constant().value_or(-1) >= 0;
    };
    return std::ranges::any_of(map.conditions, implies_it) ||
           ir::is_never_negative(ir::IndexRange(positions, arithmetic).of(margin).low);
  };
  for (size_t axis = 0; axis < source_shape.size(); ++axis) {
    Expr& index = map.source_index[axis];
    if (map.conditions.empty() && is_linear(index)) continue;  // its range is exact
    const Expr last = source_shape[axis] - 1;
    if (map.conditions.empty()) {
      if (!is_clear(index) || !is_clear(last - index)) index = min(max(index, 0), last);
      continue;
    }
    // Its source may be empty, and then there is nothing to clamp to.
    for (const Expr& margin : {index, last - index}) {
      if (!is_clear(margin)) map.conditions.push_back(margin);
    }
  }
}

// An evaluation may store a result under another shape, and a program's result keeps its own.
ir::NodeId add_reshape(Graph& graph, ir::NodeId source, const ir::Exprs& shape) {
  const ir::Exprs strides = row_major_strides(shape);
  Expr flat;
  for (int axis = 0; axis < std::ssize(shape); ++axis) flat = flat + strides[axis] * Expr::variable(axis);
  ir::Exprs index = row_major_strides(graph[source].shape);
  for (size_t axis = 0; axis < index.size(); ++axis)
    index[axis] = mod(floor_div(flat, index[axis]), graph[source].shape[axis]);
  return graph.add(
      {Op::view, graph[source].dtype, shape, {source}, ir::IndexMap{index, {}}, graph[source].origin});
}

Graph fold_views_at_any_size(Graph original) {
  ir::SizeOracle sizes(std::vector<int64_t>(original.size_count, 1), ir::SizeOracle::Guards::none);
  Graph graph = fold_views(original, sizes);
  for (Node& node : graph.nodes) {
    if (node.op == Op::view) show_indices_in_range(node, graph[node.operands[0]].shape);
  }
  for (size_t number = 0; number < graph.outputs.size(); ++number) {
    const ir::Exprs& shape = original[original.outputs[number].node].shape;
    ir::NodeId& result = graph.outputs[number].node;
    if (graph[result].shape != shape) result = add_reshape(graph, result, shape);
  }
  return graph;
}

// In a program, each has a node even if nothing uses it.
void restore_inputs_and_scalars(Graph& graph, const Graph& original) {
  const auto number_of = [&](const Node& node) {
    return node.op == Op::input ? node.as<ir::Input>().index
                                : graph.input_count + node.as<ir::Scalar>().index;
  };
  const auto is_numbered = [](const Node& node) { return node.op == Op::input || node.op == Op::scalar; };
  std::vector<bool> is_present(graph.input_count + graph.scalar_count);
  for (const Node& node : graph.nodes) {
    if (is_numbered(node)) is_present[number_of(node)] = true;
  }
  for (const Node& node : original.nodes) {
    if (is_numbered(node) && !is_present[number_of(node)]) graph.add(node);
  }
}

struct NamedPass {
  std::string_view name;
  Graph (*run)(Graph);
  bool enters_regions = true;
};

constexpr auto kPasses = std::to_array<NamedPass>({
    {"widen_halves", widen_halves},
    // Its indices could not be proved to stay in range in every iteration.
    {"fold_views", fold_views_at_any_size, false},
    {"fold_constants", fold_constants},
    {"merge_common_nodes", merge_common_nodes},
    {"drop_dead_nodes", drop_dead_nodes},
});

Graph run_everywhere(const NamedPass& pass, Graph graph) {
  if (pass.enters_regions)
    graph = change_regions(std::move(graph),
                           [&](Graph region) { return run_everywhere(pass, std::move(region)); });
  Graph result = pass.run(graph);
  restore_inputs_and_scalars(result, graph);
  return result;
}

}  // namespace

std::vector<std::string> graph_pass_names() {
  std::vector<std::string> names;
  for (const NamedPass& pass : kPasses) names.emplace_back(pass.name);
  return names;
}

ir::Program run_graph_passes(ir::Program program, std::span<const std::string> names) {
  if (names.empty()) return program;
  program.knows_gradients = false;
  Graph graph = without_rules(program.graph);
  for (const std::string& name : names) {
    const auto* const pass = std::ranges::find(kPasses, name, &NamedPass::name);
    ir::check(pass != kPasses.end(), "a pass is one of those that have names");
    graph = run_everywhere(*pass, std::move(graph));
  }
  verify(graph);
  program.graph = std::move(graph);
  return program;
}

}  // namespace plait::passes
