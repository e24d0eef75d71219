#include "frontend/regions/counter.h"

#include "frontend/engine/node.h"
#include "frontend/extents.h"

namespace plait::detail {
namespace {

// Limits on the number of nodes that are looked at, and on numbers, which keep the formula from overflowing.
constexpr int kMaxFormulaNodes = 64;
constexpr int64_t kMaxFormulaNumber = int64_t{1} << 40;

bool is_modest(Extent extent) {
  const ir::Expr expr = expression_of(extent);
  const auto fits = [](int64_t number) {
    return -kMaxFormulaNumber <= number && number <= kMaxFormulaNumber;
  };
  return fits(expr.constant_term()) && std::ranges::all_of(expr.terms(), fits, &ir::Term::coefficient);
}

std::optional<Extent> combined(ir::Op op, Extent a, Extent b) {
  const bool can_divide = b.is_number() && b.value() > 0;
  switch (op) {
    case ir::Op::add:
      return a + b;
    case ir::Op::sub:
      return a - b;
    case ir::Op::mul:
      return a * b;
    case ir::Op::minimum:
      return min(a, b);
    case ir::Op::maximum:
      return max(a, b);
    case ir::Op::floor_div:
      return can_divide ? std::optional(a / b) : std::nullopt;
    case ir::Op::mod:
      return can_divide ? std::optional(modulo(a, b)) : std::nullopt;
    default:
      return std::nullopt;
  }
}

std::optional<Extent> formula_of(const Node& node, int& budget);

// The operands of a traced node never change, so it needs no claim.
std::optional<Extent> formula_of_op(const Node& node, int& budget) {
  const Node& first = *node.operands.front();
  if (node.form == Form::affine && first.form == Form::iota)
    return std::get<std::unique_ptr<const Affine>>(node.attributes)->view.starts.front();
  const std::optional<Extent> a = formula_of(first, budget);
  if (!a || node.form == Form::affine) return a;
  if (node.form != Form::elementwise) return std::nullopt;
  if (node.op == ir::Op::neg) return -*a;
  const std::optional<Extent> b =
      node.operands.size() == 2 ? formula_of(*node.operands.back(), budget) : std::nullopt;
  return b ? combined(node.op, *a, *b) : std::nullopt;
}

std::optional<Extent> formula_of(const Node& node, int& budget) {
  if (node.dtype != i64 || node.rank() != 0 || --budget < 0) return std::nullopt;
  if (const auto* filling = std::get_if<Filling>(&node.attributes)) {
    const auto number = static_cast<int64_t>(filling->value.bits);
    return -kMaxFormulaNumber <= number && number <= kMaxFormulaNumber ? std::optional<Extent>(number)
                                                                       : std::nullopt;
  }
  if (!node.is_traced || node.operands.empty()) return std::nullopt;
  const std::optional<Extent> formula = formula_of_op(node, budget);
  return formula && is_modest(*formula) ? formula : std::nullopt;
}

}  // namespace

std::optional<Extent> formula_of(const Tensor& x) try {
  int budget = kMaxFormulaNodes;
  const Node& node = *TensorAccess::node(x);
  return node.is_traced ? formula_of(node, budget) : std::nullopt;
} catch (const ShapeError&) {
  return std::nullopt;  // A product overflowed. The tensor wraps around, which no extent does.
}

std::optional<Extent> position_within(const Tensor& index, Extent extent) {
  const std::optional<Extent> position = formula_of(index);
  if (!position || is_nonnegative(*position) == Certainty::depends) return std::nullopt;
  const Extent resolved = from_start(*position, extent);
  const bool fits = is_nonnegative(resolved) == Certainty::always &&
                    is_nonnegative(extent - 1 - resolved) == Certainty::always;
  return fits ? std::optional(resolved) : std::nullopt;
}

}  // namespace plait::detail
