#include "passes/strategies/gemm/hoist_bit_fields.h"

#include <algorithm>
#include <utility>

#include "passes/nest/nest_builder.h"

namespace plait::passes {
namespace {

// Whether an operand reads adjacent elements along `words`, and the same one all along `fields`.
bool unpacks_fields(const Nest& nest, const Product& product, int words, int fields) {
  const bool is_rectangular =
      std::ranges::all_of(nest.extents, [](const Expr& extent) { return extent.variables().empty(); });
  if (!is_rectangular || !is_tiny(nest.extents[fields]) || is_tiny(nest.extents[words])) return false;
  return std::ranges::any_of(nest.values, [&](const Nest::Value& value) {
    return value.kind == Nest::Value::Kind::load && value.variables.intersects(product.depth) &&
           value.variables.intersects(product.rows | product.columns) &&
           value.index.coefficient(words) == Expr(1) && !value.index.variables().contains(fields);
  });
}

}  // namespace

std::optional<Nest> hoist_bit_fields(const Nest& nest, const Product& product, ir::SizeOracle& sizes) {
  for (const VariableSet loops : {product.depth, product.columns, product.rows}) {
    if (loops.size() < 2) continue;
    const int fields = loops.last();
    const int words = (loops - VariableSet::of(fields)).last();
    if (!unpacks_fields(nest, product, words, fields)) continue;
    Exprs extents = nest.extents;
    std::swap(extents[words], extents[fields]);
    Renaming renaming;
    for (int old = 0; old < nest.variable_count(); ++old)
      renaming.push_back(old == words ? fields : old == fields ? words : old);
    return rename(nest, std::move(extents), renaming, sizes);
  }
  return std::nullopt;
}

}  // namespace plait::passes
