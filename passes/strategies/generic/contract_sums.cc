#include "passes/strategies/generic/contract_sums.h"

#include <algorithm>

#include "passes/nest/nest_builder.h"

namespace plait::passes {

Nest contract_sums(Nest nest, ir::SizeOracle& sizes) {
  const auto is_product = [&](Nest::ValueId id) { return nest.values[id].op == ir::Op::mul; };
  for (Nest::Value& value : nest.values) {
    const Nest::Reduction& reduction = value.reduction;
    if (value.kind != Nest::Value::Kind::reduce || reduction.combiner != ir::Combiner::sum ||
        reduction.merges_states || !is_float(value.dtype) ||
        !std::ranges::all_of(value.operands, is_product)) {
      continue;
    }
    value.reduction.combiner = ir::Combiner::dot;
    for (const Nest::ValueId product : std::exchange(value.operands, {})) {
      for (const Nest::ValueId factor : nest.values[product].operands) value.operands.push_back(factor);
    }
  }
  return simplified(nest, sizes);
}

}  // namespace plait::passes
