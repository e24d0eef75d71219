#include "passes/nest/interior.h"

#include <algorithm>

#include "passes/cost/estimates.h"

namespace plait::passes {
namespace {

using Kind = ir::Atom::Kind;
// Whether the caller takes all of the conditions to hold.
using Holds = absl::FunctionRef<bool(const Conditions&)>;

Expr decide(const Expr& expr, Holds holds);

Expr decide(const ir::Atom& atom, Holds holds) {
  if (atom.is_leaf()) return Expr(atom);
  const Expr a = decide(atom.left(), holds);
  const Expr b = decide(atom.right(), holds);
  if (atom.kind == Kind::min || atom.kind == Kind::max) {
    if (holds({b - a})) return atom.kind == Kind::min ? a : b;
    if (holds({a - b})) return atom.kind == Kind::min ? b : a;
  }
  if (atom.kind == Kind::mod) {
    for (const int64_t turns : {0, 1, -1}) {
      if (const Expr rest = a - turns * b; holds({rest, b - 1 - rest})) return rest;
    }
  }
  return apply(atom.kind, a, b);
}

Expr decide(const Expr& expr, Holds holds) {
  const auto is_plain = [](const ir::Term& term) {
    return std::ranges::all_of(term.factors, &ir::Atom::is_leaf);
  };
  if (std::ranges::all_of(expr.terms(), is_plain)) return expr;
  Expr sum = expr.constant_term();
  for (const ir::Term& term : expr.terms()) {
    Expr product = term.coefficient;
    for (const ir::Atom& atom : term.factors) product = product * decide(atom, holds);
    sum = sum + product;
  }
  return sum;
}

bool contains(const Conditions& conditions, const Expr& condition) {
  return std::ranges::find(conditions, condition) != conditions.end();
}

}  // namespace

Conditions find_interior(const Nest& nest, int variable, ir::SizeOracle& sizes) {
  const Expr quarter = floor_div(nest.extents[variable], 4);
  const auto holds_in_the_middle = [&](const Expr& condition) {
    return condition.variables() == VariableSet::of(variable) && has_unit_stride(condition, variable) &&
           sizes.assume_nonnegative(
               min(condition.substitute(variable, quarter), condition.substitute(variable, 3 * quarter)));
  };
  Conditions interior;
  const auto adopt = [&](const Conditions& conditions) {
    if (!std::ranges::all_of(conditions, holds_in_the_middle)) return false;
    for (const Expr& condition : conditions) {
      if (!contains(interior, condition)) interior.push_back(condition);
    }
    return true;
  };
  for (const Nest::Value& value : nest.values) {
    for (const Expr& condition : value.conditions) adopt({condition});
    if (value.reads_memory()) decide(value.index, adopt);
  }
  return interior;
}

Expr index_given(const Expr& index, const Conditions& known) {
  if (known.empty()) return index;
  return decide(index, [&](const Conditions& conditions) {
    return std::ranges::all_of(conditions, [&](const Expr& condition) { return contains(known, condition); });
  });
}

}  // namespace plait::passes
