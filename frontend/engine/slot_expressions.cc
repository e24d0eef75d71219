#include "frontend/engine/slot_expressions.h"

#include <utility>

#include "frontend/extents.h"
#include "ir/algebra/counters.h"

namespace plait::detail {
namespace {

// An expression is one of these. The last three are followed by their operands.
enum class ExpressionCode : uint32_t {
  slot,      // with no counter in it
  negated,   // likewise
  counter,   // then its number
  sum,       // then the number of terms, and for each its coefficient and the number of its factors
  operation  // then the kind of atom
};

void add_code(ExpressionCode code, RegionEncoding& encoding) {
  encoding.structure.push_back(static_cast<uint32_t>(code));
}

void add_expression(const ir::Expr& expr, RegionEncoding& encoding);

void add_atom(const ir::Atom& atom, RegionEncoding& encoding) {
  if (ir::counters_in(ir::Expr(atom)).empty()) return add_expression(ir::Expr(atom), encoding);
  add_code(atom.is_leaf() ? ExpressionCode::counter : ExpressionCode::operation, encoding);
  encoding.structure.push_back(atom.is_leaf() ? atom.id : static_cast<uint32_t>(atom.kind));
  if (atom.is_leaf()) return;
  add_expression(atom.left(), encoding);
  add_expression(atom.right(), encoding);
}

void add_expression(const ir::Expr& expr, RegionEncoding& encoding) {
  if (ir::counters_in(expr).empty()) {
    // A slot may become a size, and no size is negative.
    const bool is_negative = expr.as_constant().value_or(0) < 0;
    add_code(is_negative ? ExpressionCode::negated : ExpressionCode::slot, encoding);
    return encoding.slots.push_back(ExtentAccess::word(extent_of(is_negative ? -expr : expr)));
  }
  add_code(ExpressionCode::sum, encoding);
  encoding.structure.push_back(expr.terms().size());
  for (const ir::Term& term : expr.terms()) {
    const auto bits = static_cast<uint64_t>(term.coefficient);
    encoding.structure.insert(encoding.structure.end(),
                              {static_cast<uint32_t>(bits), static_cast<uint32_t>(bits >> 32),
                               static_cast<uint32_t>(term.factors.size())});
    for (const ir::Atom& atom : term.factors) add_atom(atom, encoding);
  }
  add_expression(expr.constant_term(), encoding);
}

template <class T>
T take_front(std::span<const T>& items) {
  return std::exchange(items, items.subspan(1)).front();
}

}  // namespace

void encode_expression(Extent extent, RegionEncoding& encoding) {
  add_expression(expression_of(extent), encoding);
}

ir::Expr decode_expression(std::span<const uint32_t>& structure, std::span<const ir::Expr>& slots) {
  const auto code = static_cast<ExpressionCode>(take_front(structure));
  if (code == ExpressionCode::slot) return take_front(slots);
  if (code == ExpressionCode::negated) return -take_front(slots);
  const uint32_t number = take_front(structure);
  if (code == ExpressionCode::counter) return ir::Expr::size(static_cast<int>(number));
  if (code == ExpressionCode::operation) {
    const ir::Expr left = decode_expression(structure, slots);
    return apply(static_cast<ir::Atom::Kind>(number), left, decode_expression(structure, slots));
  }
  ir::Expr sum;
  for (uint32_t term = 0; term < number; ++term) {
    const uint64_t low = take_front(structure);
    ir::Expr product = static_cast<int64_t>(uint64_t{take_front(structure)} << 32 | low);
    for (uint32_t factors = take_front(structure); factors > 0; --factors)
      product = product * decode_expression(structure, slots);
    sum = sum + product;
  }
  return sum + decode_expression(structure, slots);
}

}  // namespace plait::detail
