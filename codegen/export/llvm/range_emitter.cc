#include "codegen/export/llvm/range_emitter.h"

#include "ir/check.h"

namespace plait::codegen::exporting {

llvm::Value* RangeEmitter::are_nonnegative(const ir::Conditions& conditions, llvm::Value* Range::* end) {
  // The sign of the union of their bits is that of the least.
  llvm::Value* bits = routine_.getInt64(0);
  for (const ir::Expr& condition : conditions) bits = routine_.CreateOr(range(condition).*end, bits);
  return routine_.CreateIsNotNeg(bits);
}

RangeEmitter::Range RangeEmitter::range(const ir::Expr& expr) {
  if (const auto found = known_.find(expr); found != known_.end()) return found->second;
  const std::span<const ir::Term> terms = expr.terms();
  const bool is_atom = expr.constant_term() == 0 && terms.size() == 1 && terms[0].coefficient == 1 &&
                       terms[0].factors.size() == 1;
  Range total = exactly(expr.constant_term());
  if (is_atom) {
    total = compute(terms[0].factors[0]);
  } else {
    for (const ir::Term& term : terms) total = add(total, range(term));
  }
  return known_[expr] = total;
}

RangeEmitter::Range RangeEmitter::range(const ir::Term& term) {
  Range product = range(ir::Expr(term.factors.front()));
  for (const ir::Atom& atom : llvm::drop_begin(term.factors))
    product = multiply(product, range(ir::Expr(atom)));
  return term.coefficient == 1 ? product : multiply(product, exactly(term.coefficient));
}

RangeEmitter::Range RangeEmitter::compute(const ir::Atom& atom) {
  using Kind = ir::Atom::Kind;
  ir::check(atom.kind != Kind::variable, "a plan's expressions are free of variables");
  if (atom.kind == Kind::size)
    return {routine_.load(routine_.slot(least_, atom.id)), routine_.load(routine_.slot(most_, atom.id)),
            true};
  // A quotient that rounds up is (x + d - 1) / d. Bounding its two d's apart would lose much, so it is taken
  // as (x - 1) / d + 1.
  const ir::Expr rest = atom.left() - atom.right();
  const bool rounds_up = atom.kind == Kind::floor_div && rest.complexity() < atom.left().complexity();
  const Range a = range(rounds_up ? rest : atom.left());
  const Range b = range(atom.right());
  if (atom.kind == Kind::min)
    return {routine_.min(a.low, b.low), routine_.min(a.high, b.high), a.is_nonnegative && b.is_nonnegative};
  if (atom.kind == Kind::max)
    return {routine_.max(a.low, b.low), routine_.max(a.high, b.high), a.is_nonnegative || b.is_nonnegative};

  llvm::Value* one = routine_.getInt64(1);
  llvm::Value* least_divisor = routine_.max(b.low, one);
  llvm::Value* most_divisor = routine_.max(b.high, one);
  if (atom.kind == Kind::mod) {
    llvm::Value* most = routine_.CreateSub(most_divisor, one);
    return {routine_.getInt64(0), a.is_nonnegative ? routine_.min(most, a.high) : most, true};
  }
  // A larger divisor brings a quotient closer to 0.
  const auto divide = [&](llvm::Value* end, llvm::Value* if_negative, llvm::Value* otherwise) {
    const bool is_chosen = a.is_nonnegative || if_negative == otherwise;
    return routine_.floor_div(
        end,
        is_chosen ? otherwise : routine_.CreateSelect(routine_.CreateIsNeg(end), if_negative, otherwise));
  };
  const Range quotient{divide(a.low, least_divisor, most_divisor),
                       divide(a.high, most_divisor, least_divisor), a.is_nonnegative};
  // A divisor below 1 counts as 1, and then adds only itself.
  return rounds_up ? add(quotient, {routine_.min(b.low, one), one, b.is_nonnegative}) : quotient;
}

RangeEmitter::Range RangeEmitter::exactly(int64_t value) {
  return {routine_.getInt64(value), routine_.getInt64(value), value >= 0};
}

RangeEmitter::Range RangeEmitter::add(const Range& a, const Range& b) {
  const auto sum = [&](llvm::Value* x, llvm::Value* y) -> llvm::Value* {
    return x == routine_.getInt64(0) ? y : routine_.CreateBinaryIntrinsic(llvm::Intrinsic::sadd_sat, x, y);
  };
  return {sum(a.low, b.low), sum(a.high, b.high), a.is_nonnegative && b.is_nonnegative};
}

RangeEmitter::Range RangeEmitter::multiply(const Range& a, const Range& b) {
  // LLVM's saturating product is the fixed-point one, here with no bits after the point.
  const auto product = [&](llvm::Value* x, llvm::Value* y) -> llvm::Value* {
    return routine_.CreateIntrinsic(llvm::Intrinsic::smul_fix_sat, {x->getType()},
                                    {x, y, routine_.getInt32(0)});
  };
  llvm::Value* lows = product(a.low, b.low);
  llvm::Value* highs = product(a.high, b.high);
  if (a.is_nonnegative && b.is_nonnegative) return {lows, highs, true};
  Range hull{routine_.min(lows, highs), routine_.max(lows, highs), false};
  if (b.low == b.high) return hull;
  for (llvm::Value* mixed : {product(a.low, b.high), product(a.high, b.low)})
    hull = {routine_.min(hull.low, mixed), routine_.max(hull.high, mixed), false};
  return hull;
}

}  // namespace plait::codegen::exporting
