#include "passes/graph/blend_large_updates.h"

#include <algorithm>
#include <optional>

#include "passes/graph/rewrite.h"

namespace plait::passes {
namespace {

using ir::Expr, ir::Node, ir::NodeId, ir::Op;

// With fewer elements, the second pass costs next to nothing, and a loop of updates shares its kernels
// better.
constexpr int64_t kMinElements = 1 << 12;

// For each position of the base, that of the value. Nothing, unless the region is a box.
std::optional<ir::IndexMap> inverse_of(const Node& update, const Node& value) {
  ir::IndexMap inverse{ir::Exprs(value.rank()), {}};
  for (int axis = 0; axis < update.rank(); ++axis) {
    const Expr& index = update.as<ir::Placement>().base_index[axis];
    Expr start = index;
    Expr length = 1;
    if (!index.variables().empty()) {
      const int own = index.variables().first();
      start = index - Expr::variable(own);
      if (!start.variables().empty() || inverse.source_index[own] != 0) return std::nullopt;
      length = value.shape[own];
      inverse.source_index[own] = Expr::variable(axis) - start;
    }
    inverse.conditions.push_back(Expr::variable(axis) - start);
    inverse.conditions.push_back(start + length - 1 - Expr::variable(axis));
  }
  return inverse;
}

// For each node, a bit for each memory that it may read. A chain of updates is one memory.
std::vector<uint64_t> find_sources(const ir::Graph& graph) {
  std::vector<uint64_t> sources;
  for (const Node& node : graph.nodes) {
    uint64_t own = 0;
    for (const NodeId operand : node.operands) own |= sources[operand];
    if (const auto* input = std::get_if<ir::Input>(&node.attributes))
      own = uint64_t{1} << (input->view_of.value_or(input->index) % 64);
    if (changes_base(node.op)) own = sources[node.operands[0]] | uint64_t{1} << (sources.size() % 64);
    sources.push_back(own);
  }
  return sources;
}

}  // namespace

ir::Graph blend_large_updates(ir::Graph graph, ir::SizeOracle& sizes) {
  if (std::ranges::count(graph.nodes, Op::update, &Node::op) == 0) return graph;
  const std::vector<uint64_t> sources = find_sources(graph);
  std::vector<bool> needs_one_pass;  // as it is, since it writes in place and reads nothing that it writes
  for (const Node& node : graph.nodes) {
    const Node* base = node.op == Op::update ? &graph[node.operands[0]] : nullptr;
    const bool in_place = base != nullptr && (changes_base(base->op) ||
                                              (base->op == Op::input && base->as<ir::Input>().donated));
    needs_one_pass.push_back(in_place && (sources[node.operands[0]] & sources[node.operands[1]]) == 0);
  }
  size_t id = 0;
  return rewrite(std::move(graph), [&](Node node, ir::Graph& result) {
    if (needs_one_pass[id++] || node.op != Op::update) return result.add(std::move(node));
    const std::optional<ir::IndexMap> inverse = inverse_of(node, result[node.operands[1]]);
    const Expr covered = product(result[node.operands[1]].shape);
    const bool is_large = sizes.sample(covered) >= kMinElements &&
                          4 * sizes.sample(covered) >= 3 * sizes.sample(product(node.shape));
    if (!inverse || !is_large || !sizes.assume_nonnegative(2 * covered - product(node.shape) - 1))
      return result.add(std::move(node));
    const auto constant = [&](ir::DType dtype, uint64_t bits) {
      return result.add({Op::constant, dtype, {}, {}, ir::Literal{dtype, bits}});
    };
    constexpr ir::DType kBoolean = ir::DType::boolean;
    const NodeId is_inside = result.add({Op::view,
                                         kBoolean,
                                         node.shape,
                                         {constant(kBoolean, 1), constant(kBoolean, 0)},
                                         ir::IndexMap{{}, inverse->conditions}});
    const NodeId padded =
        result.add({Op::view, node.dtype, node.shape, {node.operands[1], constant(node.dtype, 0)}, *inverse});
    return result.add({Op::select, node.dtype, node.shape, {is_inside, padded, node.operands[0]}});
  });
}

}  // namespace plait::passes
