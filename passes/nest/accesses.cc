#include "passes/nest/accesses.h"

#include <algorithm>

#include "ir/algebra/bounds.h"

namespace plait::passes {

bool is_aligned_along(const Expr& index, int variable, int64_t factor, ir::SizeOracle* sizes) {
  if (index.coefficient(variable) != Expr(1)) return false;
  // Each product of variables has one coefficient, which is a polynomial of sizes.
  std::vector<std::pair<Expr, Expr>> coefficients = {{1, index.constant_term()}};
  for (const ir::Term& term : index.terms()) {
    if (Expr(term).as_variable() == variable || is_multiple_of(Expr(term), factor)) continue;
    Expr varying = 1;
    Expr fixed = term.coefficient;
    for (const ir::Atom& atom : term.factors) {
      Expr& part = atom.variables().empty() ? fixed : varying;
      part = part * Expr(atom);
    }
    auto entry = std::ranges::find(coefficients, varying, &std::pair<Expr, Expr>::first);
    if (entry == coefficients.end()) entry = coefficients.insert(entry, {varying, 0});
    entry->second = entry->second + fixed;
  }
  return std::ranges::all_of(coefficients, [&](const auto& entry) {
    return is_multiple_of(entry.second, factor) ||
           (sizes != nullptr && sizes->assume_divisible(entry.second, factor));
  });
}

VariableSet computed_variables(const Nest& nest, const Nest::Value& read) {
  if (read.kind == Nest::Value::Kind::search) return read.variables;
  VariableSet variables;
  for (const Nest::ValueId operand : read.operands) variables |= nest.values[operand].variables;
  return variables;
}

bool keeps_alignment(const Nest& nest, const Nest::Value& read, int variable, int64_t factor,
                     ir::SizeOracle& sizes) {
  if (read.kind == Nest::Value::Kind::search || computed_variables(nest, read).contains(variable))
    return false;
  for (size_t k = 1; k < read.operands.size(); k += 2) {
    const Expr& stride = nest.values[read.operands[k]].index;
    if (!is_multiple_of(stride, factor) && !sizes.assume_divisible(stride, factor)) return false;
  }
  return true;
}

}  // namespace plait::passes
