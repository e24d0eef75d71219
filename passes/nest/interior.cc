#include "passes/nest/interior.h"

#include <algorithm>

#include "ir/algebra/bounds.h"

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
  const VariableSet around = parallel_loops(nest) & VariableSet::below(variable);
  // Such as a condition on the row, where a reduction has cut the rows into chunks.
  const auto seldom_fails = [&](const Expr& condition) {
    const VariableSet outside = surroundings_of(nest)[variable] - VariableSet::of(variable);
    if (!outside.includes(condition.variables())) return false;
    const std::optional<ir::Interval> range = ir::Bounds(nest.extents, nullptr).interval(condition);
    return range && sizes.assume_nonnegative(range->high + 15 * range->low);
  };
  const auto holds_in_the_middle = [&](const Expr& condition) {
    if (condition.variables().empty()) return false;
    if (condition.variables().size() > 1 ||
        !(around | VariableSet::of(variable)).includes(condition.variables()))
      return seldom_fails(condition);
    const int own = condition.variables().first();
    const std::optional<Expr> linear = ir::with_unit_stride(condition, own);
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
    for (const Expr& condition : value.conditions) {
      if (!adopt({condition})) adopt({opposite(condition)});
    }
    // A clamp of an outer loop costs the inner one nothing.
    const auto adopt_own = [&](const Conditions& conditions) {
      return conditions[0].variables().contains(variable) && adopt(conditions);
    };
    if (value.reads_memory()) decide(value.index, adopt_own);
  }
  return interior;
}

bool is_decided(const Expr& condition, const Conditions& known) {
  return contains(known, condition) || contains(known, opposite(condition));
}

Conditions find_seams(const Nest& nest, int variable, const Conditions& interior) {
  constexpr size_t kMaxSeams = 16;
  Conditions seams;
  for (const Nest::Value& value : nest.values) {
    if (!value.reads_memory()) continue;
    for (const Expr& condition : value.conditions) {
      if (ir::with_unit_stride(condition, variable) && !is_decided(condition, interior) &&
          !contains(seams, condition))
        seams.push_back(condition);
    }
  }
  // A part of a concat is chosen by the opposite of the next part's condition.
  for (const Nest::Value& value : nest.values) {
    for (const Expr& condition : value.conditions) {
      if (contains(seams, opposite(condition)) && !contains(seams, condition)) seams.push_back(condition);
    }
  }
  return seams.size() <= kMaxSeams ? seams : Conditions();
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
