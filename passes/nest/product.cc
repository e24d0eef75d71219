#include "passes/nest/product.h"

#include <algorithm>
#include <utility>

#include "ir/literal.h"
#include "passes/nest/estimates.h"
#include "passes/nest/nest_builder.h"

namespace plait::passes {
namespace {

using Kind = Nest::Value::Kind;

// The reduction loops, inner ones first; none, unless they are plain contractions and the last stands in
// the loops of every store.
std::vector<Nest::ValueId> contractions_of(const Nest& nest) {
  std::vector<Nest::ValueId> found;
  for (Nest::ValueId id = 0; id < nest.value_count(); ++id) {
    if (!nest.values[id].is_loop()) continue;
    const Nest::Reduction& reduction = nest.values[id].reduction;
    if (!is_contraction(reduction.combiner) || reduction.fixed_order || reduction.merges_states ||
        nest.values[id].operands.size() != 2)
      return {};
    found.push_back(id);
  }
  const auto is_around = [&](const Nest::Store& store) {
    return store.loops == nest.values[found.back()].variables;
  };
  if (found.empty() || !std::ranges::all_of(nest.stores, is_around)) return {};
  return found;
}

bool is_one(const Nest::Value& value, ir::Combiner combiner) { return value.reduction.combiner == combiner; }

// Takes the loops that the dot does not depend on from around it, and from all that is computed from it.
// It stays in the loops of the softmax_dot at `end` in any case.
void hoist(Nest& nest, Nest::ValueId dot, Nest::ValueId end) {
  for (Nest::ValueId id = dot; id < end; ++id) {
    Nest::Value& value = nest.values[id];
    if (value.operands.empty()) continue;
    value.variables = id == dot ? nest.values[end].reduction.loops : value.index.variables();
    for (const Expr& condition : value.conditions) value.variables |= condition.variables();
    for (const Nest::ValueId operand : value.operands) value.variables |= nest.values[operand].variables;
    value.variables = value.variables - value.reduction.loops;
  }
  nest.values[dot].reduction.within = nest.values[dot].variables;
}

std::optional<int> longest_of(VariableSet loops, const Nest& nest, ir::SizeOracle& sizes) {
  std::optional<int> longest;
  for (const int variable : loops) {
    if (!longest || sizes.estimate(nest.extents[variable]) >= sizes.estimate(nest.extents[*longest]))
      longest = variable;
  }
  return longest;
}

// From scores of the form `limit - key - 1 >= 0 ? any : -inf`.
std::optional<Expr> find_hidden_keys(const Attention& found) {
  const Nest& nest = found.nest;
  const Nest::Value& scores = nest.values[found.scores];
  if (scores.op != ir::Op::select) return std::nullopt;
  const Nest::Value& test = nest.values[scores.operands[0]];
  const Nest::Value& otherwise = nest.values[scores.operands[2]];
  if (test.kind != Kind::predicate || otherwise.kind != Kind::constant ||
      otherwise.bits != ir::Literal::lowest(scores.dtype).bits)
    return std::nullopt;
  for (const Expr& condition : test.conditions) {
    const std::optional<Expr> rise = found.queries ? condition.coefficient(*found.queries) : Expr(0);
    if (condition.coefficient(found.keys) == Expr(-1) && rise && rise->as_constant().value_or(-1) >= 0)
      return condition.substitute(found.keys, 0) + 1;
  }
  return std::nullopt;
}

}  // namespace

Expr iterations_of(const Nest& nest, VariableSet loops) {
  Expr count = 1;
  for (const int variable : loops) count = count * longest(nest.extents[variable]);
  return count;
}

double estimate_iterations(const Nest& nest, VariableSet loops, ir::SizeOracle& sizes) {
  double count = 1;
  for (const int variable : loops) count *= sizes.estimate(longest(nest.extents[variable]));
  return count;
}

bool is_thin(const Nest& nest, VariableSet side) {
  return iterations_of(nest, side).as_constant().value_or(kThinSide + 1) <= kThinSide;
}

Product transposed(Product product) {
  std::swap(product.left, product.right);
  std::swap(product.rows, product.columns);
  return product;
}

std::optional<Product> find_product(const Nest& nest) {
  const std::vector<Nest::ValueId> contractions = contractions_of(nest);
  if (contractions.size() != 1 || !is_one(nest.values[contractions[0]], ir::Combiner::dot))
    return std::nullopt;
  const Nest::Value& dot = nest.values[contractions[0]];
  Product product{.value = contractions[0], .left = dot.operands[0], .right = dot.operands[1]};
  // The length of a split depth depends on the chunk. All rows and columns of a block share one depth, so the
  // loop over chunks belongs to the batch, even if an operand is the same in every chunk.
  VariableSet chunks;
  for (const int variable : dot.reduction.loops) chunks |= nest.extents[variable].variables();
  const VariableSet left = (nest.values[product.left].variables | chunks) & dot.variables;
  const VariableSet right = (nest.values[product.right].variables | chunks) & dot.variables;
  product.rows = left - right;
  product.columns = right - left;
  product.batch = dot.variables - product.rows - product.columns;
  product.depth = dot.reduction.loops;
  for (const int variable : left - right) {
    if (has_unit_stride(nest.stores.front().index, variable)) return transposed(product);
  }
  return product;
}

std::optional<Attention> find_attention(const Nest& nest, ir::SizeOracle& sizes) {
  const std::vector<Nest::ValueId> contractions = contractions_of(nest);
  if (contractions.size() != 2 || !is_one(nest.values[contractions[0]], ir::Combiner::dot) ||
      !is_one(nest.values[contractions[1]], ir::Combiner::softmax_dot))
    return std::nullopt;
  Attention found{.nest = nest, .value = contractions[1], .dot = contractions[0]};
  hoist(found.nest, found.dot, found.value);
  const Nest::Value& mix = found.nest.values[found.value];
  const Nest::Value& dot = found.nest.values[found.dot];
  const auto variables = [&](Nest::ValueId id) { return found.nest.values[id].variables; };
  if (mix.reduction.loops.size() != 1) return std::nullopt;

  found.keys = mix.reduction.loops.first();
  found.depth = dot.reduction.loops;
  found.scores = mix.operands[0];
  found.values = mix.operands[1];
  found.query = dot.operands[0];
  found.key = dot.operands[1];
  if (variables(found.query).contains(found.keys)) std::swap(found.query, found.key);
  const std::optional<int> width = longest_of(mix.variables - variables(found.scores), nest, sizes);
  const std::vector<bool> for_values = needed_by(nest, {&found.values, 1});
  if (!width || variables(found.query).contains(found.keys) || for_values[found.dot] ||
      !needed_by(nest, {&found.scores, 1})[found.dot])
    return std::nullopt;

  found.width = *width;
  found.queries = longest_of((mix.variables & dot.variables) - variables(found.key) - variables(found.values),
                             nest, sizes);
  found.batch = mix.variables - VariableSet::of(found.width);
  if (found.queries) found.batch.erase(*found.queries);
  found.hidden_from = find_hidden_keys(found);
  return found;
}

}  // namespace plait::passes
