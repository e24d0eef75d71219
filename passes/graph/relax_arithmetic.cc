#include "passes/graph/relax_arithmetic.h"

#include <optional>

#include <absl/container/flat_hash_map.h>

#include "passes/graph/drop_dead_nodes.h"
#include "passes/graph/merge_common_nodes.h"
#include "passes/graph/rewrite.h"

namespace plait::passes {
namespace {

using ir::DType, ir::Graph, ir::Node, ir::NodeId, ir::Op;

// An elementwise node with the dtype and shape of another.
NodeId add_like(Graph& graph, NodeId model, Op op, absl::InlinedVector<NodeId, 4> operands) {
  return graph.add({op, graph[model].dtype, graph[model].shape, std::move(operands), {}});
}

bool is_wide_float(DType dtype) { return is_float(dtype) && !is_narrow_float(dtype); }

// A cast that the user wrote, a view and a comparison still see the rounded value.
Graph keep_halves_wide(Graph graph) {
  absl::flat_hash_map<NodeId, NodeId> unrounded;
  return rewrite(std::move(graph), [&](Node node, Graph& result) {
    if (info(node.op).typing != ir::Typing::same || !is_narrow_float(node.dtype))
      return result.add(std::move(node));
    const auto cast = [&](NodeId value, DType dtype) {
      return result.add({Op::cast, dtype, result[value].shape, {value}, {}});
    };
    for (NodeId& operand : node.operands) {
      const auto wide = unrounded.find(operand);
      operand = wide != unrounded.end() ? wide->second : cast(operand, DType::f32);
    }
    const DType half = std::exchange(node.dtype, DType::f32);
    const NodeId wide = result.add(std::move(node));
    const NodeId rounded = cast(wide, half);
    unrounded[rounded] = wide;
    return rounded;
  });
}

bool is_broadcast(const Node& node) {
  if (node.op != Op::view || node.operands.size() != 1) return false;
  ir::VariableSet used;
  for (const ir::Expr& index : node.as<ir::IndexMap>().source_index) used |= index.variables();
  for (int axis = 0; axis < node.rank(); ++axis) {
    if (!used.contains(axis) && node.shape[axis] != 1) return true;
  }
  return false;
}

// If that takes fewer divisions than a quotient of this rank would.
std::optional<NodeId> add_shared_reciprocal(Graph& graph, NodeId divisor, int rank) {
  const auto invert = [&](NodeId value) {
    const DType dtype = graph[value].dtype;
    const NodeId one = graph.add({Op::constant, dtype, {}, {}, ir::Literal::from_double(1, dtype)});
    return add_like(graph, value, Op::div, {one, value});
  };
  if (graph[divisor].rank() < rank) return invert(divisor);
  if (!is_broadcast(graph[divisor])) return std::nullopt;
  Node broadcast = graph[divisor];
  broadcast.operands[0] = invert(broadcast.operands[0]);
  return graph.add(std::move(broadcast));
}

// (x * s) * t  ->  x * (s * t),  for s and t of rank 0.
void gather_factors(Node& product, Graph& graph) {
  const auto tensor_first = [&](absl::InlinedVector<NodeId, 4> operands) {
    if (graph[operands[0]].rank() == 0) std::swap(operands[0], operands[1]);
    const bool is_scaling = graph[operands[0]].rank() > 0 && graph[operands[1]].rank() == 0;
    return is_scaling ? std::optional(std::pair(operands[0], operands[1])) : std::nullopt;
  };
  const auto outer = tensor_first(product.operands);
  if (!outer || graph[outer->first].op != Op::mul) return;
  if (const auto inner = tensor_first(graph[outer->first].operands))
    product.operands = {inner->first,
                        add_like(graph, inner->second, Op::mul, {inner->second, outer->second})};
}

Graph simplify_scaling(Graph graph) {
  return rewrite(std::move(graph), [](Node node, Graph& result) {
    if (node.op == Op::div && is_wide_float(node.dtype)) {
      if (const std::optional<NodeId> reciprocal =
              add_shared_reciprocal(result, node.operands[1], node.rank())) {
        node.op = Op::mul;
        node.operands[1] = *reciprocal;
      }
    }
    if (node.op == Op::mul && is_wide_float(node.dtype)) gather_factors(node, result);
    return result.add(std::move(node));
  });
}

// A product that has another use stays rounded. Otherwise y - max(y), for a product y, could be far above 0.
Graph contract(Graph graph) {
  std::vector<int> uses(graph.nodes.size());
  for (const Node& node : graph.nodes) {
    for (const NodeId operand : node.operands) ++uses[operand];
  }
  for (const ir::Output& output : graph.outputs) ++uses[output.node];

  NodeId original = 0;
  std::vector<bool> has_one_use;  // for each node of the result
  const auto joined = [&](Node sum, Graph& result) {
    if ((sum.op != Op::add && sum.op != Op::sub) || !is_wide_float(sum.dtype)) return sum;
    for (const int side : {0, 1}) {
      const NodeId product = sum.operands[side];
      if (result[product].op != Op::mul || result[product].rank() != sum.rank() || !has_one_use[product])
        continue;
      NodeId a = result[product].operands[0], b = result[product].operands[1], c = sum.operands[1 - side];
      if (result[b].rank() < result[a].rank()) std::swap(a, b);
      if (sum.op == Op::sub) {
        NodeId& negated = side == 0 ? c : a;
        negated = add_like(result, negated, Op::neg, {negated});
      }
      sum.op = Op::fma;
      sum.operands = {a, b, c};
      break;
    }
    return sum;
  };
  return rewrite(std::move(graph), [&](Node node, Graph& result) {
    const NodeId id = result.add(joined(std::move(node), result));
    has_one_use.resize(id + 1);
    has_one_use[id] = uses[original++] == 1;
    return id;
  });
}

}  // namespace

Graph relax_arithmetic(Graph graph, const ir::Target& target) {
  graph = simplify_scaling(keep_halves_wide(std::move(graph)));
  // A product that was written twice has two uses.
  graph = drop_dead_nodes(merge_common_nodes(std::move(graph)));
  return target.has_fma ? drop_dead_nodes(contract(std::move(graph))) : graph;
}

}  // namespace plait::passes
