#include "runtime/interpreter/narrow_operands.h"

#include <algorithm>
#include <vector>

#include <absl/container/flat_hash_set.h>
#include <absl/functional/function_ref.h>

namespace plait::runtime::interpreter {
namespace {

using ir::Op;

// Whether the node, or one that it is computed from element by element, is as wanted.
bool comes_from(const ir::Graph& graph, ir::NodeId id, absl::FunctionRef<bool(const ir::Node&)> is_wanted,
                bool may_round = false) {
  absl::flat_hash_set<ir::NodeId> seen;
  for (std::vector<ir::NodeId> open = {id}; !open.empty();) {
    const ir::Node& node = graph[open.back()];
    open.pop_back();
    if (is_wanted(node)) return true;
    const bool passes_on =
        node.op == Op::view || node.op == Op::concat || node.op == Op::gather || is_marker(node.op) ||
        (is_elementwise(node.op) && (may_round || info(node.op).rounding == ir::Rounding::exact));
    for (const ir::NodeId operand : node.operands) {
      if (passes_on && seen.insert(operand).second) open.push_back(operand);
    }
  }
  return false;
}

}  // namespace

NarrowOperands narrow_operands_of(const ir::Graph& graph, const ir::Node& reduce) {
  if (reduce.as<ir::Reduction>().combiner != ir::Combiner::dot || reduce.dtype != ir::DType::f32) return {};
  const auto is_whole = [](const ir::Node& node) { return !is_float(node.dtype); };
  const auto is_bf16 = [](const ir::Node& node) { return node.dtype == ir::DType::bf16; };
  const auto is_narrow = [&](const ir::Node& node) { return is_whole(node) || is_bf16(node); };
  const auto scales_integers = [&](const ir::Node& node) {
    return node.op == Op::mul && is_float(node.dtype) &&
           std::ranges::any_of(node.operands,
                               [&](ir::NodeId factor) { return comes_from(graph, factor, is_whole); });
  };
  const auto count = [&](absl::FunctionRef<bool(const ir::Node&)> is_wanted) {
    return std::ranges::count_if(reduce.operands,
                                 [&](ir::NodeId id) { return comes_from(graph, id, is_wanted); });
  };
  const auto splits = [&](ir::NodeId weights, ir::NodeId values) {
    const auto is_dot = [](const ir::Node& node) {
      return node.op == Op::reduce && node.as<ir::Reduction>().combiner == ir::Combiner::dot;
    };
    return comes_from(graph, values, [](const ir::Node& node) { return is_narrow_float(node.dtype); }) &&
           comes_from(graph, weights, is_dot, /*may_round=*/true);
  };
  const bool are_narrow = count(is_narrow) == 2;
  return {.may_flush = are_narrow && count(is_bf16) > 0,
          .may_scale_sums = are_narrow && count(scales_integers) > 0,
          .may_split = splits(reduce.operands[0], reduce.operands[1]) ||
                       splits(reduce.operands[1], reduce.operands[0])};
}

}  // namespace plait::runtime::interpreter
