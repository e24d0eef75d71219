#include "passes/strategies/generic/kept_values.h"

#include <algorithm>
#include <array>
#include <bit>

#include "passes/strategies/generic/loop_choices.h"

namespace plait::passes {
namespace {

constexpr size_t kMaxKept = 4;

struct Kept {
  Nest::ValueId id;
  uint64_t loops;  // that need it, a bit each in the order that they run
};

std::vector<Kept> find_kept(const Nest& nest, int variable, int min_cost, size_t max_count) {
  const auto is_in_row = [&](const Nest::Value& value) {
    return !value.variables.empty() && value.variables.last() == variable;
  };
  std::vector<int> costs(nest.values.size());
  for (Nest::ValueId id = 0; id < nest.value_count(); ++id) {
    const Nest::Value& value = nest.values[id];
    if (!is_in_row(value)) continue;
    costs[id] = value.is_loop() ? min_cost : cost_of(nest, value);
    for (const Nest::ValueId operand : value.operands)
      costs[id] = std::min(min_cost, costs[id] + costs[operand]);
  }

  // The loops that need each value, a bit each in the order that they run: by phase, and the stores' last.
  const std::vector<int> phases = phases_of(nest);
  std::vector<uint64_t> needers(nest.values.size());
  for (const Nest::Store& store : nest.stores) {
    if (store.loops.contains(variable)) needers[store.value] |= uint64_t{1} << kStorePass;
  }
  std::vector<Kept> kept;
  for (Nest::ValueId id = nest.value_count() - 1; id >= 0; --id) {
    const Nest::Value& value = nest.values[id];
    uint64_t loops = value.variables.contains(variable) ? needers[id] : 0;
    if (value.reduction.loops == VariableSet::of(variable))
      loops = uint64_t{1} << std::min(phases[id], kStorePass);
    if (std::popcount(loops) > 1 && is_in_row(value) && costs[id] >= min_cost && kept.size() < max_count) {
      kept.push_back({id, loops});
      loops = uint64_t{1} << std::countr_zero(loops);
    }
    for (const Nest::ValueId operand : value.operands) needers[operand] |= loops;
  }
  return kept;
}

}  // namespace

std::vector<Nest::ValueId> values_to_keep(const Nest& nest, int variable, int min_cost) {
  std::vector<Nest::ValueId> values;
  for (const Kept& kept : find_kept(nest, variable, min_cost, kMaxKept)) values.push_back(kept.id);
  return values;
}

SharedValues shared_values(const Nest& nest, int variable) {
  SharedValues shared;
  std::array<int, kStorePass> live_after{};
  for (const auto& [id, loops] : find_kept(nest, variable, 1, nest.values.size())) {
    shared.values.push_back(id);
    // A register has 4 bytes, and narrow elements are not packed.
    const int registers = std::max(1, byte_size(nest.values[id].dtype) / 4);
    const int last = kStorePass - std::countl_zero(loops);
    for (int loop = std::countr_zero(loops); loop < last; ++loop) live_after[loop] += registers;
  }
  shared.registers = std::ranges::max(live_after);
  return shared;
}

}  // namespace plait::passes
