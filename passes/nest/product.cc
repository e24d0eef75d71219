#include "passes/nest/product.h"

#include <algorithm>
#include <utility>

#include "ir/literal.h"
#include "passes/cost/estimates.h"
#include "passes/nest/nest_builder.h"

namespace plait::passes {

std::vector<Nest::ValueId> find_contractions(const Nest& nest,
                                             std::initializer_list<ir::Combiner> combiners) {
  std::vector<Nest::ValueId> found;
  for (Nest::ValueId id = 0; id < nest.value_count(); ++id) {
    if (!nest.values[id].is_loop()) continue;
    const Nest::Reduction& reduction = nest.values[id].reduction;
    if (reduction.fixed_order || reduction.merges_states || nest.values[id].operands.size() != 2) return {};
    found.push_back(id);
  }
  const auto is_around = [&](const Nest::Store& store) {
    return store.loops == nest.values[found.back()].variables;
  };
  const auto combiner_of = [&](Nest::ValueId id) { return nest.values[id].reduction.combiner; };
  if (!std::ranges::equal(found, combiners, {}, combiner_of) || !std::ranges::all_of(nest.stores, is_around))
    return {};
  return found;
}

bool is_thin(const Nest& nest, VariableSet side) {
  return iterations_of(nest, side).as_constant().value_or(kThinSide + 1) <= kThinSide;
}

Product transposed(Product product) {
  std::swap(product.left, product.right);
  std::swap(product.rows, product.columns);
  return product;
}

Product renamed(const Product& product, const Nest& before, const Nest& after, const Renaming& renaming) {
  const bool is_left_first = before.values[product.value].operands[0] == product.left;
  const auto dot = std::ranges::find_if(after.values, &Nest::Value::is_loop);
  return {.value = static_cast<Nest::ValueId>(dot - after.values.begin()),
          .left = dot->operands[is_left_first ? 0 : 1],
          .right = dot->operands[is_left_first ? 1 : 0],
          .batch = renaming(product.batch),
          .rows = renaming(product.rows),
          .columns = renaming(product.columns),
          .depth = renaming(product.depth)};
}

std::optional<Product> find_product(const Nest& nest) {
  const std::vector<Nest::ValueId> contractions = find_contractions(nest, {ir::Combiner::dot});
  if (contractions.empty()) return std::nullopt;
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

}  // namespace plait::passes
