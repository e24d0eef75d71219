#include "passes/graph/fold_views.h"

#include <algorithm>

#include "ir/algebra/bounds.h"
#include "passes/graph/rewrite.h"

namespace plait::passes {
namespace {

using ir::Expr;
using ir::IndexMap;
using ir::Node;

// Fusion reads through a concat of so many parts by itself.
constexpr size_t kFewParts = 8;

// Whether strides alone could express it.
bool is_strided(const IndexMap& map) {
  const auto is_linear = [](const Expr& index) {
    return std::ranges::all_of(index.terms(), [](const ir::Term& term) {
      return std::ranges::all_of(
          term.factors, [](const ir::Atom& atom) { return atom.is_leaf() || atom.variables().empty(); });
    });
  };
  return map.conditions.empty() && std::ranges::all_of(map.source_index, is_linear);
}

// One view that reads what `outer` reads through `inner`, unless each has a fill of its own.
std::optional<Node> compose(const Node& outer, const Node& inner, const ir::Bounds& bounds) {
  const auto& first = outer.as<IndexMap>();
  const auto& second = inner.as<IndexMap>();
  if (!first.conditions.empty() && !second.conditions.empty() && outer.operands[1] != inner.operands[1]) {
    return std::nullopt;
  }
  IndexMap map{{}, first.conditions};
  for (const Expr& index : second.source_index) {
    map.source_index.push_back(bounds.substitute(index, first.source_index));
    if (map.source_index.back().complexity() > kMaxIndexComplexity) return std::nullopt;
  }
  for (const Expr& condition : second.conditions) {
    map.conditions.push_back(bounds.substitute(condition, first.source_index));
  }
  map.conditions = bounds.simplify(map.conditions);
  if (std::ssize(map.conditions) > kMaxIndexComplexity) return std::nullopt;
  Node view{ir::Op::view, outer.dtype, outer.shape, {inner.operands[0]}, {}};
  if (!map.conditions.empty())
    view.operands.push_back((first.conditions.empty() ? inner : outer).operands[1]);
  view.attributes = std::move(map);
  // In a slice of a pad, the work is the pad's.
  view.origin = (is_strided(first) && !is_strided(second) ? inner : outer).origin;
  return view;
}

// Makes a view that stays at one position along a long concat's axis read the part that holds it.
bool enter_part(Node& view, const ir::Graph& graph) {
  const Node& concat = graph[view.operands[0]];
  if (concat.op != ir::Op::concat || concat.operands.size() <= kFewParts) return false;
  const int axis = concat.as<ir::Concatenation>().axis;
  Expr& index = std::get<IndexMap>(view.attributes).source_index[axis];
  int64_t position = index.as_constant().value_or(-1);
  for (const ir::NodeId part : concat.operands) {
    const std::optional<int64_t> extent = graph[part].shape[axis].as_constant();
    if (!extent || position < 0) return false;
    if (position < *extent) {
      index = position;
      view.operands[0] = part;
      return true;
    }
    position -= *extent;
  }
  return false;
}

bool is_identity(const ir::Exprs& index, const ir::Exprs& shape) {
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] != 1 && index[axis].as_variable() != axis) return false;
  }
  return true;
}

bool is_identity(const Node& view, const Node& source) {
  const auto& map = view.as<IndexMap>();
  return view.shape == source.shape && map.conditions.empty() && is_identity(map.source_index, view.shape);
}

// An update of every element is its value.
ir::NodeId fold_update(Node update, ir::Graph& graph, ir::SizeOracle& sizes) {
  const ir::NodeId value = update.operands[1];
  const ir::Bounds bounds(graph[value].shape, &sizes);
  ir::Exprs& index = std::get<ir::Placement>(update.attributes).base_index;
  for (Expr& position : index) position = bounds.simplify(position);
  return graph[value].shape == update.shape && is_identity(index, update.shape)
             ? value
             : graph.add(std::move(update));
}

// Whether the node is a view with the elements of its source, in their order.
bool only_reshapes(const ir::Graph& graph, const Node& view, ir::SizeOracle& sizes) {
  if (view.op != ir::Op::view || view.operands.size() > 1) return false;
  const ir::Exprs& source_shape = graph[view.operands[0]].shape;
  const ir::Exprs strides = row_major_strides(view.shape);
  const ir::Exprs source_strides = row_major_strides(source_shape);
  Expr moved;
  for (int axis = 0; axis < view.rank(); ++axis) moved = moved + Expr::variable(axis) * strides[axis];
  for (size_t axis = 0; axis < source_shape.size(); ++axis) {
    moved = moved - view.as<IndexMap>().source_index[axis] * source_strides[axis];
  }
  return ir::Bounds(view.shape, &sizes).simplify(moved) == 0 &&
         sizes.assume_equal(product(view.shape), product(source_shape));
}

}  // namespace

ir::Graph fold_views(ir::Graph graph, ir::SizeOracle& sizes) {
  graph = rewrite(std::move(graph), [&](Node node, ir::Graph& result) {
    if (node.op == ir::Op::update) return fold_update(std::move(node), result, sizes);
    if (node.op != ir::Op::view) return result.add(std::move(node));
    const ir::Bounds bounds(node.shape, &sizes);
    auto& map = std::get<IndexMap>(node.attributes);
    for (Expr& index : map.source_index) index = bounds.simplify(index);
    map.conditions = bounds.simplify(map.conditions);
    if (map.conditions.empty()) node.operands.resize(1);

    const auto see_through_view = [&] {
      const Node& source = result[node.operands[0]];
      if (source.op != ir::Op::view) return;
      if (std::optional<Node> composed = compose(node, source, bounds)) node = *std::move(composed);
    };
    see_through_view();
    while (enter_part(node, result)) see_through_view();
    if (node.as<IndexMap>().conditions == ir::Bounds::never()) {
      return add_broadcast(result, node.operands[1], node.shape);
    }
    return is_identity(node, result[node.operands[0]]) ? node.operands[0] : result.add(std::move(node));
  });
  // A row-major output is only bytes, so the kernel that computes the source can store it.
  for (ir::Output& output : graph.outputs) {
    if (output.strides.empty() && only_reshapes(graph, graph[output.node], sizes))
      output.node = graph[output.node].operands[0];
  }
  return graph;
}

}  // namespace plait::passes
