#include "passes/nest/interior.h"

#include <algorithm>

#include "ir/algebra/bounds.h"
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

// (i + k) / d + rest >= 0  ->  i + k + d * rest >= 0,  and  rest - (i + k) / d >= 0  ->  d * rest + d - 1 - i
// - k >= 0.
std::optional<Expr> with_unit_stride(const Expr& condition, int variable) {
  if (has_unit_stride(condition, variable)) return condition;
  for (const ir::Term& term : condition.terms()) {
    const ir::Atom& atom = term.factors[0];
    const Expr rest = condition - Expr(term);
    if (atom.kind != Kind::floor_div || term.factors.size() > 1 || std::abs(term.coefficient) != 1 ||
        rest.variables().contains(variable) || !atom.right().is_constant() ||
        !has_unit_stride(atom.left(), variable))
      continue;
    return term.coefficient * atom.left() + atom.right() * rest +
           (term.coefficient < 0 ? atom.right() - 1 : 0);
  }
  return std::nullopt;
}

Conditions find_interior(const Nest& nest, int variable, ir::SizeOracle& sizes) {
  const VariableSet around = parallel_loops(nest) & VariableSet::below(variable);
  const auto holds_in_the_middle = [&](const Expr& condition) {
    if (condition.variables().size() != 1) return false;
    const int own = condition.variables().first();
    const std::optional<Expr> linear =
        own == variable || around.contains(own) ? with_unit_stride(condition, own) : std::nullopt;
    if (!linear || !nest.extents[own].variables().empty()) return false;
    const int parts = own == variable ? 4 : 16;
    const Expr margin = floor_div(nest.extents[own], parts);
    return sizes.assume_nonnegative(
        min(linear->substitute(own, margin), linear->substitute(own, nest.extents[own] - 1 - margin)));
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
    if (!value.variables.contains(variable) && value.kind != Nest::Value::Kind::predicate) continue;
    for (const Expr& condition : value.conditions) adopt({condition});
    // A clamp of an outer loop costs the inner one nothing.
    const auto adopt_own = [&](const Conditions& conditions) {
      return conditions[0].variables().contains(variable) && adopt(conditions);
    };
    if (value.reads_memory()) decide(value.index, adopt_own);
  }
  return interior;
}

Conditions find_central_conditions(const Nest& nest, const std::vector<bool>& wanted, int variable,
                                   const ir::SizeOracle& sizes) {
  const auto holds_at_the_centre = [&](Expr condition) {
    if (!condition.coefficient(variable)) return false;
    for (const int own : condition.variables())
      condition = condition.substitute(own, floor_div(nest.extents[own], 2));
    return sizes.sample(condition) >= 0;
  };
  Conditions central;
  const auto adopt = [&](const Conditions& conditions) {
    if (!std::ranges::all_of(conditions, holds_at_the_centre)) return false;
    for (const Expr& condition : conditions) {
      if (!contains(central, condition)) central.push_back(condition);
    }
    return true;
  };
  for (Nest::ValueId id = 0; id < nest.value_count(); ++id) {
    const Nest::Value& value = nest.values[id];
    if (wanted[id] && value.reads_memory() && !value.index.coefficient(variable)) decide(value.index, adopt);
  }
  return central;
}

Expr index_given(const Expr& index, const Conditions& known) {
  if (known.empty()) return index;
  const Expr decided = decide(index, [&](const Conditions& conditions) {
    return std::ranges::all_of(conditions, [&](const Expr& condition) { return contains(known, condition); });
  });
  // The digits of joined loops may now cancel.
  return decided == index ? index : ir::Bounds().simplify(decided);
}

}  // namespace plait::passes
