#include "passes/nest/nest_builder.h"

#include <algorithm>

#include <absl/hash/hash.h>

namespace plait::passes {

using Kind = Nest::Value::Kind;

namespace {

// A load gives zero where its conditions fail, so a pad of zeros need not choose.
bool is_zero_padded_load(const Nest& nest, const Nest::Value& select) {
  const Nest::Value& inside = nest.values[select.operands[0]];
  const Nest::Value& load = nest.values[select.operands[1]];
  const Nest::Value& fill = nest.values[select.operands[2]];
  return inside.kind == Kind::predicate && load.kind == Kind::load && fill.kind == Kind::constant &&
         fill.bits == 0 && load.conditions == inside.conditions;
}

}  // namespace

VariableSet Renaming::operator()(VariableSet old_loops) const {
  VariableSet result;
  for (const int variable : old_loops) result |= loops[variable];
  return result;
}

size_t NestBuilder::ByContent::operator()(Nest::ValueId id) const {
  const Nest::Value& value = nest->values[id];
  return absl::HashOf(value.op, value.bits, value.slot, value.index, value.operands);
}

NestBuilder::NestBuilder(Exprs extents, std::vector<Nest::Memory> memories, ir::SizeOracle& sizes)
    : bounds_(extents, &sizes), distinct_(0, ByContent{&nest_}, ByContent{&nest_}) {
  nest_.extents = std::move(extents);
  nest_.memories = std::move(memories);
}

int NestBuilder::add_memory(Nest::Memory memory) {
  nest_.memories.push_back(std::move(memory));
  return static_cast<int>(nest_.memories.size()) - 1;
}

Nest::ValueId NestBuilder::add(Nest::Value value) {
  if (value.conditions == ir::Bounds::never())
    return add(Nest::Value{.kind = Kind::constant, .dtype = value.dtype});
  if (value.kind == Kind::predicate && value.conditions.empty()) {
    return add(Nest::Value{.kind = Kind::constant, .dtype = DType::boolean, .bits = 1});
  }
  // a <= b  ->  b - a >= 0,  for two indices. Schedules can read a condition, and it may be narrower.
  const auto is_index = [&](Nest::ValueId id) { return nest_.values[id].kind == Kind::index; };
  if (value.op == ir::Op::less_equal && std::ranges::all_of(value.operands, is_index)) {
    const Expr margin = nest_.values[value.operands[1]].index - nest_.values[value.operands[0]].index;
    return add(Nest::Value{.kind = Kind::predicate, .dtype = DType::boolean, .conditions = {margin}});
  }
  if (value.op == ir::Op::select) {
    const Nest::Value& condition = nest_.values[value.operands[0]];
    if (condition.kind == Kind::constant) return value.operands[condition.bits != 0 ? 1 : 2];
    if (is_zero_padded_load(nest_, value)) return value.operands[1];
    const Nest::Value &if_true = nest_.values[value.operands[1]], &if_false = nest_.values[value.operands[2]];
    if (value.dtype == DType::boolean && if_true.kind == Kind::constant && if_true.bits != 0 &&
        if_false.kind == Kind::constant && if_false.bits == 0)
      return value.operands[0];
    if (if_true.op == ir::Op::select && if_true.operands[0] == value.operands[0])
      value.operands[1] = if_true.operands[1];
  }

  if (!value.is_loop()) value.reduction.within = {};
  value.variables = value.index.variables() | value.reduction.within;
  for (const Expr& condition : value.conditions) value.variables |= condition.variables();
  for (const Nest::ValueId operand : value.operands) value.variables |= nest_.values[operand].variables;
  value.variables = value.variables - value.own_variables();

  nest_.values.push_back(std::move(value));
  const auto [first, is_new] = distinct_.insert(nest_.value_count() - 1);
  if (!is_new) nest_.values.pop_back();
  return *first;
}

void NestBuilder::add(Nest::Store store) { nest_.stores.push_back(std::move(store)); }

void NestBuilder::add_windows(std::span<const Nest::Window> windows, const Renaming* renaming) {
  for (const Nest::Window& window : windows) {
    Expr& position = nest_.windows.emplace_back(window).position;
    if (renaming != nullptr) position = bounds_.substitute(position, renaming->values);
  }
}

Nest::Value NestBuilder::renamed(Nest::Value value, const Renaming& renaming) const {
  value.index = bounds_.substitute(value.index, renaming.values);
  for (Expr& condition : value.conditions) condition = bounds_.substitute(condition, renaming.values);
  value.conditions = bounds_.simplify(value.conditions);
  if (value.has_own_variable()) value.slot = renaming.loops[value.slot].first();
  value.reduction.loops = renaming(value.reduction.loops);
  value.reduction.within = renaming(value.reduction.within);
  return value;
}

Nest::Store NestBuilder::renamed(Nest::Store store, const Renaming& renaming) const {
  store.index = bounds_.substitute(store.index, renaming.values);
  store.loops = renaming(store.loops);
  return store;
}

Nest NestBuilder::finish() && {
  std::vector<Nest::ValueId> stored;
  stored.reserve(nest_.stores.size());
  for (const Nest::Store& store : nest_.stores) stored.push_back(store.value);
  const std::vector<bool> needed = needed_by(nest_, stored);

  std::vector<Nest::ValueId> moved_to(nest_.values.size());
  Nest::ValueId kept = 0;
  for (Nest::ValueId id = 0; id < nest_.value_count(); ++id) {
    if (!needed[id]) continue;
    for (Nest::ValueId& operand : nest_.values[id].operands) operand = moved_to[operand];
    if (kept != id) nest_.values[kept] = std::move(nest_.values[id]);
    moved_to[id] = kept++;
  }
  nest_.values.resize(kept);
  for (Nest::Store& store : nest_.stores) store.value = moved_to[store.value];
  return std::move(nest_);
}

Nest::ValueId NestBuilder::constant(ir::Literal value) {
  return add(Nest::Value{.dtype = value.dtype, .bits = value.bits});
}

Nest::ValueId NestBuilder::compute(ir::Op op, DType dtype, absl::InlinedVector<Nest::ValueId, 4> operands) {
  if (op == ir::Op::cast && nest_.values[operands[0]].dtype == dtype) return operands[0];
  return add(Nest::Value{.kind = Kind::compute, .dtype = dtype, .op = op, .operands = std::move(operands)});
}

Nest rename(const Nest& nest, Exprs extents, const Renaming& renaming, ir::SizeOracle& sizes) {
  return rewrite(nest, std::move(extents), renaming, sizes,
                 [](NestBuilder& builder, Nest::ValueId /*id*/, Nest::Value value) {
                   return builder.add(std::move(value));
                 });
}

Nest rewrite(const Nest& nest, Exprs extents, const Renaming& renaming, ir::SizeOracle& sizes,
             ValueRule rule) {
  NestBuilder builder(std::move(extents), nest.memories, sizes);
  builder.add_windows(nest.windows, &renaming);
  std::vector<Nest::ValueId> copies;
  copies.reserve(nest.values.size());
  for (const Nest::Value& original : nest.values) {
    Nest::Value value = builder.renamed(original, renaming);
    for (Nest::ValueId& operand : value.operands) operand = copies[operand];
    copies.push_back(rule(builder, static_cast<Nest::ValueId>(copies.size()), std::move(value)));
  }
  for (const Nest::Store& original : nest.stores) {
    Nest::Store store = builder.renamed(original, renaming);
    store.value = copies[store.value];
    builder.add(std::move(store));
  }
  return std::move(builder).finish();
}

Renaming same_variables(const Nest& nest) {
  Renaming same;
  for (int variable = 0; variable < nest.variable_count(); ++variable) same.push_back(variable);
  return same;
}

Nest simplified(const Nest& nest, ir::SizeOracle& sizes) {
  return rename(nest, nest.extents, same_variables(nest), sizes);
}

std::pair<Exprs, Renaming> replace_variable(const Nest& nest, int variable, const Exprs& parts,
                                            const Expr& value) {
  Exprs extents;
  Renaming renaming;
  for (int old = 0; old < nest.variable_count(); ++old) {
    const int next = static_cast<int>(extents.size());
    if (old == variable) {
      extents.insert(extents.end(), parts.begin(), parts.end());
      renaming.push_back(value,
                         VariableSet::below(static_cast<int>(extents.size())) - VariableSet::below(next));
    } else {
      extents.push_back(nest.extents[old]);
      renaming.push_back(next);
    }
  }
  return {std::move(extents), std::move(renaming)};
}

std::vector<bool> needed_by(const Nest& nest, std::span<const Nest::ValueId> roots,
                            std::span<const Nest::ValueId> opaque) {
  std::vector<bool> needed(nest.values.size());
  for (const Nest::ValueId root : roots) needed[root] = true;
  for (Nest::ValueId id = nest.value_count() - 1; id >= 0; --id) {
    if (!needed[id] || std::ranges::find(opaque, id) != opaque.end()) continue;
    for (const Nest::ValueId operand : nest.values[id].operands) needed[operand] = true;
  }
  return needed;
}

}  // namespace plait::passes
