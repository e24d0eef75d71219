#include "passes/graph/widen_halves.h"

#include "passes/graph/rewrite.h"

namespace plait::passes {

ir::Graph widen_halves(ir::Graph graph) {
  return rewrite(std::move(graph), [](ir::Node node, ir::Graph& result) {
    const ir::Typing typing = info(node.op).typing;
    const bool computes = typing == ir::Typing::same || typing == ir::Typing::compare;
    if (!computes || !is_narrow_float(result[node.operands[0]].dtype)) return result.add(std::move(node));

    const auto cast = [&](ir::NodeId value, ir::DType dtype) {
      return result.add({ir::Op::cast, dtype, result[value].shape, {value}, {}});
    };
    for (ir::NodeId& operand : node.operands) operand = cast(operand, ir::DType::f32);
    if (typing == ir::Typing::compare) return result.add(std::move(node));
    const ir::DType half = std::exchange(node.dtype, ir::DType::f32);
    return cast(result.add(std::move(node)), half);
  });
}

}  // namespace plait::passes
