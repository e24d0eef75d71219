#include "passes/nest/estimates.h"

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
  const VariableSet variables = value.variables | value.reduction.loops;
  return variables.empty() ? variables : surroundings_[variables.last()];
}

double Estimates::elements() const {
  double deepest = 1;
  for (const VariableSet loops : surroundings_) deepest = std::max(deepest, iterations(loops));
  return deepest;
}

// Only a chunk's extent has variables: it is min(whole chunk, what is left).
const Expr& longest(const Expr& extent) {
  return extent.variables().empty() ? extent : extent.terms()[0].factors[0].left();
}

bool has_unit_stride(const Expr& index, int variable) {
  const std::optional<Expr> step = index.coefficient(variable);
  return step == Expr(1) || step == Expr(-1);
}

}  // namespace plait::passes
