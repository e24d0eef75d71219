#include "codegen/export/llvm/size_emitter.h"

#include <bit>

#include "ir/check.h"

namespace plait::codegen::exporting {

llvm::Value* SizeEmitter::value(const ir::Expr& expr) {
  if (const auto found = known_.find(expr); found != known_.end()) return found->second;
  const std::span<const ir::Term> terms = expr.terms();
  const bool is_atom = expr.constant_term() == 0 && terms.size() == 1 && terms[0].coefficient == 1 &&
                       terms[0].factors.size() == 1;
  llvm::Value* total = routine_.getInt64(expr.constant_term());
  if (is_atom) {
    total = compute(terms[0].factors[0]);
  } else {
    for (const ir::Term& term : terms) total = combine(llvm::Instruction::Add, total, value(term));
  }
  return known_[expr] = total;
}

llvm::Value* SizeEmitter::holds(const ir::Conditions& conditions) {
  // The sign of the union of their bits is that of the least.
  llvm::Value* bits = routine_.getInt64(0);
  for (const ir::Expr& condition : conditions) bits = routine_.CreateOr(value(condition), bits);
  return routine_.CreateIsNotNeg(bits);
}

llvm::Value* SizeEmitter::value(const ir::Term& term) {
  llvm::Value* product = routine_.getInt64(term.coefficient);
  for (const ir::Atom& atom : term.factors)
    product = combine(llvm::Instruction::Mul, product, value(ir::Expr(atom)));
  return product;
}

llvm::Value* SizeEmitter::compute(const ir::Atom& atom) {
  using Kind = ir::Atom::Kind;
  ir::check(atom.kind != Kind::variable, "a plan's expressions are free of variables");
  if (atom.kind == Kind::size) return routine_.load(routine_.slot(sizes_, atom.id));
  llvm::Value* left = value(atom.left());
  llvm::Value* right = value(atom.right());
  if (atom.kind == Kind::min) return routine_.min(left, right);
  if (atom.kind == Kind::max) return routine_.max(left, right);

  const int64_t known = atom.right().as_constant().value_or(0);
  if (known > 0 && std::has_single_bit(static_cast<uint64_t>(known))) {
    return atom.kind == Kind::mod ? routine_.CreateAnd(left, known - 1)
                                  : routine_.CreateAShr(left, std::countr_zero(static_cast<uint64_t>(known)));
  }
  llvm::Value* divisor = routine_.max(right, routine_.getInt64(1));
  llvm::Value* quotient = routine_.floor_div(left, divisor);
  return atom.kind == Kind::mod ? routine_.CreateSub(left, routine_.CreateMul(quotient, divisor)) : quotient;
}

llvm::Value* SizeEmitter::combine(llvm::Instruction::BinaryOps add_or_multiply, llvm::Value* a,
                                  llvm::Value* b) {
  const bool adds = add_or_multiply == llvm::Instruction::Add;
  if (a == routine_.getInt64(adds ? 0 : 1)) return b;
  if (overflow_ == Overflow::wraps) return routine_.CreateBinOp(add_or_multiply, a, b);
  llvm::Value* pair = routine_.CreateIntrinsic(
      adds ? llvm::Intrinsic::sadd_with_overflow : llvm::Intrinsic::smul_with_overflow, {a->getType()},
      {a, b});
  has_overflowed_ = routine_.CreateOr(routine_.CreateExtractValue(pair, 1), has_overflowed_);
  return routine_.CreateExtractValue(pair, 0);
}

}  // namespace plait::codegen::exporting
