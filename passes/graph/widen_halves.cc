#include "passes/graph/widen_halves.h"

#include <vector>

#include <absl/container/flat_hash_set.h>

#include "passes/graph/rewrite.h"

namespace plait::passes {
namespace {

// Rounding keeps the order of numbers and is the same for either sign. So these give the same result whether
// or not their operands were rounded first.
bool commutes_with_rounding(ir::Op op) {
  return op == ir::Op::maximum || op == ir::Op::minimum || op == ir::Op::neg || op == ir::Op::abs;
}

std::vector<int> count_uses(const ir::Graph& graph) {
  std::vector<int> uses(graph.nodes.size());
  for (const ir::Output& output : graph.outputs) ++uses[output.node];
  for (const ir::Node& node : graph.nodes) {
    for (const ir::NodeId operand : node.operands) ++uses[operand];
  }
  return uses;
}

}  // namespace

ir::Graph widen_halves(ir::Graph graph) {
  const std::vector<int> uses = count_uses(graph);
  auto own_uses = uses.begin();
  absl::flat_hash_set<ir::NodeId> used_once;  // the roundings from f32, in the result
  const auto widen = [&](ir::Node node, ir::Graph& result) {
    const ir::Typing typing = info(node.op).typing;
    const bool computes = typing == ir::Typing::same || typing == ir::Typing::compare;
    if (!computes || !is_narrow_float(result[node.operands[0]].dtype)) return result.add(std::move(node));

    const auto cast = [&](ir::NodeId value, ir::DType dtype) {
      return result.add({ir::Op::cast, dtype, result[value].shape, {value}, {}});
    };
    for (ir::NodeId& operand : node.operands) {
      const bool skips_rounding = commutes_with_rounding(node.op) && used_once.contains(operand);
      operand = skips_rounding ? result[operand].operands[0] : cast(operand, ir::DType::f32);
    }
    if (typing == ir::Typing::compare) return result.add(std::move(node));
    const ir::DType half = std::exchange(node.dtype, ir::DType::f32);
    return cast(result.add(std::move(node)), half);
  };
  return rewrite(std::move(graph), [&](ir::Node node, ir::Graph& result) {
    const ir::NodeId id = widen(std::move(node), result);
    if (*own_uses++ == 1 && result[id].op == ir::Op::cast &&
        result[result[id].operands[0]].dtype == ir::DType::f32 &&
        result[result[id].operands[0]].shape == result[id].shape)
      used_once.insert(id);
    return id;
  });
}

}  // namespace plait::passes
