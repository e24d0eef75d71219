#include "codegen/tables/formula_builder.h"

#include <algorithm>

#include "ir/check.h"

namespace plait::codegen {

int32_t FormulaBuilder::value_of(const ir::Expr& expr) {
  const int32_t zero = constant(0), one = constant(1);
  int32_t total = constant(expr.constant_term());
  for (const ir::Term& term : expr.terms()) {
    int32_t product = constant(term.coefficient);
    for (const ir::Atom& atom : term.factors) {
      const int32_t factor = value_of(atom);
      const int32_t addend = &atom == &term.factors.back() ? total : zero;
      product = product == one && addend == zero ? factor : apply(kPlaitMultiplyAdd, product, factor, addend);
    }
    total = product;
  }
  return total;
}

int32_t FormulaBuilder::value_of(const ir::Atom& atom) {
  using Kind = ir::Atom::Kind;
  if (atom.is_leaf()) {
    ir::check(atom.kind == Kind::size && atom.id < input_count_, "a formula holds only its own sizes");
    return atom.id;
  }
  const auto binary = [&](PlaitOperator kind, const ir::Expr& left) {
    const int32_t a = value_of(left);
    const int32_t b = value_of(atom.right());
    return apply(kind, a, b, constant(0));
  };
  if (atom.kind == Kind::min) return binary(kPlaitMinimum, atom.left());
  if (atom.kind == Kind::max) return binary(kPlaitMaximum, atom.left());
  if (atom.kind == Kind::mod) return binary(kPlaitModulo, atom.left());
  // A quotient that rounds up is (x + d - 1) / d. Bounding its two d's apart would lose much.
  const ir::Expr rest = atom.left() - atom.right();
  return rest.complexity() < atom.left().complexity() ? binary(kPlaitDivideSum, rest)
                                                      : binary(kPlaitDivide, atom.left());
}

int32_t FormulaBuilder::constant(int64_t number) {
  const auto [entry, is_new] = constants_.try_emplace(number);
  if (is_new) entry->second = new_value(number, 0);
  return entry->second;
}

int32_t FormulaBuilder::apply(PlaitOperator kind, int32_t a, int32_t b, int32_t c) {
  const int depth = std::max({depths_[a], depths_[b], depths_[c]});
  Scope& scope = scopes_.at(depth);
  const auto [entry, is_new] = scope.results.try_emplace({static_cast<int32_t>(kind), a, b, c});
  if (is_new) {
    entry->second = new_value(0, depth);
    scope.operations.push_back({kind, entry->second, a, b, c});
  }
  return entry->second;
}

int32_t FormulaBuilder::new_value(int64_t contents, int depth) {
  contents_.push_back(contents);
  depths_.push_back(depth);
  return static_cast<int32_t>(depths_.size()) - 1;
}

void FormulaBuilder::open_scope(int size) {
  depths_[size] = static_cast<int>(scopes_.size());
  scopes_.emplace_back();
}

PlaitRange FormulaBuilder::close_scope() {
  const auto first = static_cast<int32_t>(operations_.size());
  operations_.insert(operations_.end(), scopes_.back().operations.begin(), scopes_.back().operations.end());
  scopes_.pop_back();
  return {first, static_cast<int32_t>(operations_.size())};
}

void FormulaBuilder::finish(PlaitFormulas& formulas, Arena& arena) const {
  ir::check(scopes_.empty(), "every scope of a formula is closed");
  arena.add_copy(formulas.operations, operations_);
  arena.add_copy(formulas.constants, contents_);
  formulas.input_count = input_count_;
  formulas.value_count = static_cast<int32_t>(depths_.size());
}

}  // namespace plait::codegen
