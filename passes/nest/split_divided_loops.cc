#include "passes/nest/split_divided_loops.h"

#include <algorithm>

#include "passes/nest/nest_builder.h"

namespace plait::passes {
namespace {

constexpr int kMaxLoops = 24;

struct Split {
  int variable;
  Expr inner_extent;
};

bool divides(const Expr& divisor, const Expr& extent, ir::SizeOracle& sizes) {
  return divisor != extent && sizes.assume_nonnegative(extent - divisor - 1) &&
         sizes.assume_equal(mod(extent, divisor), 0);
}

// Finds (... + v + ...) / d or % d, for a loop v of several whole runs of d.
std::optional<Split> find_split(const Expr& expr, const Nest& nest, VariableSet pinned,
                                ir::SizeOracle& sizes) {
  for (const ir::Term& term : expr.terms()) {
    for (const ir::Atom& atom : term.factors) {
      if (atom.is_leaf()) continue;
      if (std::optional<Split> inner = find_split(atom.left(), nest, pinned, sizes)) return inner;
      if (atom.kind != ir::Atom::Kind::floor_div && atom.kind != ir::Atom::Kind::mod) continue;
      for (const int variable : atom.left().variables() - pinned) {
        const std::optional<Expr> step = atom.left().coefficient(variable);
        if ((step == Expr(1) || step == Expr(-1)) && divides(atom.right(), nest.extents[variable], sizes)) {
          return Split{variable, atom.right()};
        }
      }
    }
  }
  return std::nullopt;
}

int count_divisions(const Nest& nest) {
  int divisions = 0;
  nest.for_each_expr([&](const Expr& expr) {
    for (const ir::Term& term : expr.terms()) {
      divisions += static_cast<int>(std::ranges::count(term.factors, false, &ir::Atom::is_leaf));
    }
  });
  return divisions;
}

}  // namespace

Nest split_divided_loops(Nest nest, ir::SizeOracle& sizes) {
  while (nest.variable_count() < kMaxLoops) {
    VariableSet pinned;
    for (const Nest::Value& value : nest.values) {
      if (value.reduction.fixed_order) pinned |= value.reduction.loops;
    }
    std::optional<Split> split;
    nest.for_each_expr([&](const Expr& expr) {
      if (!split) split = find_split(expr, nest, pinned, sizes);
    });
    if (!split) break;

    const int outer = split->variable;
    const Expr& inner_extent = split->inner_extent;
    const auto [extents, renaming] =
        replace_variable(nest, outer, {floor_div(nest.extents[outer], inner_extent), inner_extent},
                         Expr::variable(outer) * inner_extent + Expr::variable(outer + 1));
    Nest result = rename(nest, extents, renaming, sizes);
    if (count_divisions(result) > count_divisions(nest)) break;
    nest = std::move(result);
  }
  return nest;
}

}  // namespace plait::passes
