#include "passes/graph/widen_scatters.h"

#include <algorithm>

#include "ir/graph/lookup.h"
#include "passes/graph/rewrite.h"
#include "passes/strategies/scatter/gpu/limits.h"

namespace plait::passes {
namespace {

using ir::DType, ir::Node, ir::NodeId, ir::Op;

bool combines_narrow_elements(const Node& node) {
  return scatter_combiner(node.op) && byte_size(node.dtype) < byte_size(DType::i32);
}

bool is_worth_widening(const ir::Graph& graph, const Node& scatter, ir::SizeOracle& sizes) {
  const ir::Exprs& domain = domain_of(graph, scatter);
  ir::Expr meeting = 1;
  for (const int axis :
       ir::VariableSet::below(static_cast<int>(domain.size())) - independent_axes(graph, scatter))
    meeting = meeting * domain[axis];
  return !sizes.is_at_most(meeting, kFewScatteredValues) &&
         sizes.assume_nonnegative(kMaxTableElementsPerValue * product(domain) - product(scatter.shape));
}

}  // namespace

ir::Graph widen_scatters(ir::Graph graph, ir::SizeOracle& sizes) {
  if (std::ranges::none_of(graph.nodes, combines_narrow_elements)) return graph;
  return rewrite(std::move(graph), [&](Node node, ir::Graph& result) {
    if (!combines_narrow_elements(node) || !is_worth_widening(result, node, sizes))
      return result.add(std::move(node));
    const auto cast = [&](NodeId value, DType dtype) {
      return result.add({Op::cast, dtype, result[value].shape, {value}, {}});
    };
    for (const int k : {0, 1}) node.operands[k] = cast(node.operands[k], DType::i32);
    const DType narrow = std::exchange(node.dtype, DType::i32);
    return cast(result.add(std::move(node)), narrow);
  });
}

}  // namespace plait::passes
