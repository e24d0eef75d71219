#include "passes/graph/fold_constants.h"

#include <bit>
#include <cmath>
#include <optional>

#include "passes/graph/rewrite.h"

namespace plait::passes {
namespace {

using ir::Literal;
using ir::Node;
using ir::Op;

// What a constant, or a broadcast of one, holds.
const Literal* literal_of(const ir::Graph& graph, ir::NodeId id) {
  const Node& node = graph[id];
  const bool broadcasts = node.op == Op::view && node.operands.size() == 1;
  return std::get_if<Literal>(&(broadcasts ? graph[node.operands[0]] : node).attributes);
}

// A double has over twice the digits of an f32, so these round to f32 as if they were computed in it.
std::optional<Literal> fold_floats(Op op, ir::DType dtype, double a, double b) {
  switch (op) {
    case Op::neg:
      return Literal::from_double(-a, dtype);
    case Op::abs:
      return Literal::from_double(std::abs(a), dtype);
    case Op::sqrt:
      return Literal::from_double(std::sqrt(a), dtype);
    case Op::add:
      return Literal::from_double(a + b, dtype);
    case Op::sub:
      return Literal::from_double(a - b, dtype);
    case Op::mul:
      return Literal::from_double(a * b, dtype);
    case Op::div:
      return Literal::from_double(a / b, dtype);
    default:
      return std::nullopt;
  }
}

// Wrapping arithmetic is the same on signed and unsigned bits.
std::optional<Literal> fold_bits(Op op, ir::DType dtype, uint64_t a, uint64_t b) {
  switch (op) {
    case Op::neg:
      return Literal::from_uint(0 - a, dtype);
    case Op::add:
      return Literal::from_uint(a + b, dtype);
    case Op::sub:
      return Literal::from_uint(a - b, dtype);
    case Op::mul:
      return Literal::from_uint(a * b, dtype);
    case Op::bit_and:
      return Literal::from_uint(a & b, dtype);
    case Op::bit_or:
      return Literal::from_uint(a | b, dtype);
    case Op::bit_xor:
      return Literal::from_uint(a ^ b, dtype);
    default:
      return std::nullopt;
  }
}

std::optional<Literal> fold(const Node& node, const ir::Graph& graph) {
  const Literal* a = literal_of(graph, node.operands.front());
  const Literal* b = literal_of(graph, node.operands.back());
  if (a == nullptr || b == nullptr) return std::nullopt;
  if (node.op == Op::cast) return a->cast(node.dtype);
  if (node.op == Op::bitcast) return Literal{node.dtype, a->bits};
  return is_float(a->dtype) ? fold_floats(node.op, node.dtype, a->to_double(), b->to_double())
                            : fold_bits(node.op, node.dtype, a->bits, b->bits);
}

// The operand that a node only passes on.
std::optional<ir::NodeId> chosen_operand(const Node& node, const ir::Graph& graph) {
  const ir::NodeId first = node.operands[0];
  if (info(node.op).typing == ir::Typing::convert && graph[first].dtype == node.dtype) return first;
  const Literal* condition = node.op == Op::select ? literal_of(graph, first) : nullptr;
  return condition != nullptr ? std::optional(node.operands[condition->bits != 0 ? 1 : 2]) : std::nullopt;
}

// Integer division rounds down, so by a power of two it is a shift, and its remainder a mask, at either sign.
// Fusion then knows that it is cheap.
void reduce_division(Node& node, ir::Graph& graph) {
  if ((node.op != Op::floor_div && node.op != Op::mod) || !is_integer(node.dtype)) return;
  const Literal* divisor = literal_of(graph, node.operands[1]);
  if (divisor == nullptr || divisor->to_int() <= 0 || !std::has_single_bit(divisor->bits)) return;
  const uint64_t bits = node.op == Op::mod ? divisor->bits - 1 : std::countr_zero(divisor->bits);
  node.op = node.op == Op::mod ? Op::bit_and : Op::shift_right;
  const ir::NodeId constant = graph.add({Op::constant, node.dtype, {}, {}, Literal{node.dtype, bits}});
  node.operands[1] = add_broadcast(graph, constant, ir::Exprs(graph[node.operands[1]].shape));
}

}  // namespace

ir::Graph fold_constants(ir::Graph graph) {
  return rewrite(std::move(graph), [](Node node, ir::Graph& result) {
    if (!is_elementwise(node.op)) return result.add(std::move(node));
    reduce_division(node, result);
    if (const std::optional<Literal> value = fold(node, result)) {
      return add_broadcast(result, result.add({Op::constant, node.dtype, {}, {}, *value}), node.shape);
    }
    if (const std::optional<ir::NodeId> chosen = chosen_operand(node, result)) {
      return result[*chosen].rank() == node.rank() ? *chosen : add_broadcast(result, *chosen, node.shape);
    }
    return result.add(std::move(node));
  });
}

}  // namespace plait::passes
