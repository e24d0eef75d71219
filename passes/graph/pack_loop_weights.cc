#include "passes/graph/pack_loop_weights.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "ir/graph/panels.h"
#include "ir/graph/regions.h"
#include "passes/graph/rewrite.h"

namespace plait::passes {
namespace {

using ir::Expr, ir::Node, ir::NodeId, ir::Op;

// A smaller matrix costs little to pack, and a larger one is too much memory to spend unasked.
constexpr int64_t kLeastPackedBytes = int64_t{8} << 10;
constexpr int64_t kMostPackedBytes = int64_t{32} << 20;

// Nothing, unless every use of the body's input is as the columns of a product, along one axis.
std::optional<ir::Panels> panels_for(const ir::Graph& body, int input, const Node& matrix) {
  const auto is_it = [&](NodeId id) {
    return body[id].op == Op::input && body[id].as<ir::Input>().index == input;
  };
  std::optional<int> columns;
  for (const Node& user : body.nodes) {
    if (std::ranges::none_of(user.operands, is_it)) continue;
    const auto* reduction = std::get_if<ir::Reduction>(&user.attributes);
    if (reduction == nullptr || reduction->combiner != ir::Combiner::dot) return std::nullopt;
    const std::optional<int> axis = column_axis(matrix, *reduction);
    if (!axis || columns.value_or(*axis) != *axis) return std::nullopt;
    columns = axis;
  }
  Expr bytes = byte_size(matrix.dtype);
  for (const int axis : own_axes(matrix)) bytes = bytes * matrix.shape[axis];
  const int64_t size = bytes.as_constant().value_or(0);
  return columns && size >= kLeastPackedBytes && size <= kMostPackedBytes ? panels_of(matrix, *columns)
                                                                          : std::nullopt;
}

// Returns a view with the matrix's elements, of a copy in panels.
NodeId add_packed(ir::Graph& graph, NodeId id, ir::Panels panels) {
  const Node matrix = graph[id];
  const Expr column = Expr::variable(panels.axis);
  ir::Exprs shape = {matrix.shape[panels.axis].constant_term() / panels.width};
  ir::IndexMap pack{ir::Exprs(matrix.rank()), {}};
  ir::IndexMap unpack{{floor_div(column, panels.width)}, {}};
  for (const int axis : own_axes(matrix) - ir::VariableSet::of(panels.axis)) {
    pack.source_index[axis] = Expr::variable(static_cast<int>(shape.size()));
    unpack.source_index.push_back(Expr::variable(axis));
    shape.push_back(matrix.shape[axis]);
  }
  pack.source_index[panels.axis] =
      Expr::variable(0) * panels.width + Expr::variable(static_cast<int>(shape.size()));
  unpack.source_index.push_back(mod(column, panels.width));
  shape.emplace_back(panels.width);
  const NodeId arranged = graph.add({Op::view, matrix.dtype, shape, {id}, std::move(pack)});
  // A loop reads through views, but whatever else it captures is stored first.
  const NodeId copy = graph.add({Op::concat, matrix.dtype, shape, {arranged}, ir::Concatenation{0}});
  return graph.add({Op::view, matrix.dtype, matrix.shape, {copy}, std::move(unpack)});
}

}  // namespace

ir::Graph pack_loop_weights(ir::Graph graph) {
  return rewrite(change_regions(std::move(graph), pack_loop_weights), [](Node node, ir::Graph& result) {
    const auto* loop = std::get_if<ir::Iteration>(&node.attributes);
    for (int input = loop == nullptr ? 0 : loop->carried;
         loop != nullptr && input < std::ssize(node.operands); ++input) {
      NodeId& operand = node.operands[input];
      if (const std::optional<ir::Panels> panels = panels_for(*loop->body, input, result[operand]))
        operand = add_packed(result, operand, *panels);
    }
    return result.add(std::move(node));
  });
}

}  // namespace plait::passes
