#include "passes/cost/estimates.h"

#include <algorithm>

namespace plait::passes {

Estimates::Estimates(const Nest& nest, ir::SizeOracle& sizes) : surroundings_(surroundings_of(nest)) {
  extents_.reserve(nest.extents.size());
  for (const Expr& extent : nest.extents) extents_.push_back(sizes.estimate(longest(extent)));
}

double Estimates::iterations(VariableSet loops) const {
  double count = 1;
  for (const int variable : loops) count *= extents_[variable];
  return count;
}

VariableSet Estimates::place_of(const Nest::Value& value) const {
  VariableSet variables = value.variables | value.reduction.loops;
  // The variable of a pack or of a table stands in no loop.
  while (!variables.empty() && surroundings_[variables.last()].empty()) variables.erase(variables.last());
  return variables.empty() ? variables : surroundings_[variables.last()];
}

double Estimates::elements() const {
  double deepest = 1;
  for (const VariableSet loops : surroundings_) deepest = std::max(deepest, iterations(loops));
  return deepest;
}

double estimate_iterations(const Nest& nest, VariableSet loops, ir::SizeOracle& sizes) {
  double count = 1;
  for (const int variable : loops) count *= sizes.estimate(longest(nest.extents[variable]));
  return count;
}

bool has_unit_stride(const Expr& index, int variable) {
  const std::optional<Expr> step = index.coefficient(variable);
  return step == Expr(1) || step == Expr(-1);
}

}  // namespace plait::passes
