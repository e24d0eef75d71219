#include "passes/strategies/attention/masks.h"

#include <algorithm>

#include "passes/cost/estimates.h"
#include "passes/nest/nest_builder.h"

namespace plait::passes {
namespace {

// The last values on the way to the scores that need no dot, if they would gather an element for each pair.
std::vector<Nest::ValueId> find_gathered_masks(const Attention& attention) {
  const Nest& nest = attention.nest;
  const int queries = attention.queries.value();
  std::vector<bool> needs_dot(nest.values.size());
  std::vector<bool> gathers(nest.values.size());
  std::vector<Nest::ValueId> masks;
  const std::vector<bool> in_scores = needed_by(nest, {&attention.scores, 1});
  for (Nest::ValueId id = 0; id <= attention.scores; ++id) {
    const Nest::Value& value = nest.values[id];
    needs_dot[id] = value.is_loop();
    gathers[id] = value.kind == Nest::Value::Kind::load && value.variables.contains(queries) &&
                  has_unit_stride(value.index, attention.keys) && !has_unit_stride(value.index, queries);
    for (const Nest::ValueId operand : value.operands) {
      needs_dot[id] = needs_dot[id] || needs_dot[operand];
      gathers[id] = gathers[id] || gathers[operand];
    }
    if (!in_scores[id] || !needs_dot[id] || value.is_loop()) continue;
    for (const Nest::ValueId operand : value.operands) {
      if (gathers[operand] && !needs_dot[operand] && std::ranges::count(masks, operand) == 0)
        masks.push_back(operand);
    }
  }
  return masks;
}

}  // namespace

Attention with_numeric_masks(Attention attention, ir::SizeOracle& sizes) {
  const Nest& nest = attention.nest;
  std::vector<Nest::ValueId> masks = find_gathered_masks(attention);
  std::erase_if(masks, [&](Nest::ValueId id) { return nest.values[id].dtype != DType::boolean; });
  if (masks.empty()) return attention;

  const DType dtype = nest.values[attention.value].dtype;
  NestBuilder builder(nest.extents, nest.memories, sizes);
  std::vector<Nest::ValueId> copies;
  for (Nest::Value value : nest.values) {
    for (Nest::ValueId& operand : value.operands) operand = copies[operand];
    Nest::ValueId copy = builder.add(std::move(value));
    if (std::ranges::count(masks, std::ssize(copies)) > 0) {
      const Nest::ValueId number = builder.compute(ir::Op::cast, dtype, {copy});
      copy = builder.compute(ir::Op::less, DType::boolean, {builder.constant({dtype, 0}), number});
    }
    copies.push_back(copy);
  }
  for (Nest::Store store : nest.stores) {
    store.value = copies[store.value];
    builder.add(std::move(store));
  }
  return find_attention(std::move(builder).finish(), sizes).value();
}

std::vector<Nest::ValueId> masks_to_stage(const Attention& attention) {
  const Nest& nest = attention.nest;
  std::vector<Nest::ValueId> staged;
  for (const Nest::ValueId mask : find_gathered_masks(attention)) {
    const Nest::ValueId id = nest.values[mask].op == ir::Op::less ? nest.values[mask].operands[1] : mask;
    if (nest.values[id].dtype == nest.values[attention.value].dtype) staged.push_back(id);
  }
  return staged;
}

}  // namespace plait::passes
