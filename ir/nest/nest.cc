#include "ir/nest/nest.h"

#include <algorithm>

namespace plait::ir {

absl::InlinedVector<DType, 4> state_dtypes(Combiner combiner, DType element, DType position) {
  if (finds_position(combiner)) return {element, position};
  if (combiner == Combiner::prod && is_float(element)) return {element, DType::i64};
  if (combiner == Combiner::squared_deviations) return {element, element, element};
  if (combiner == Combiner::logsumexp) return {element, element};
  if (combiner == Combiner::softmax_dot) return {element, element, element};
  return {element};
}

absl::InlinedVector<DType, 4> state_dtypes(const Nest& nest, const Nest::Value& reduce) {
  return state_dtypes(reduce.reduction.combiner, nest.values[reduce.operands.front()].dtype,
                      nest.values[reduce.operands.back()].dtype);
}

DType packed_dtype(const Nest& nest, Nest::ValueId id) {
  while (nest.values[id].kind == Nest::Value::Kind::at) id = nest.values[id].operands[0];
  return nest.values[nest.values[id].operands[0]].dtype;
}

int element_arity(const Nest& nest, const Nest::Value& reduce) {
  if (reduce.reduction.merges_states) return static_cast<int>(state_dtypes(nest, reduce).size());
  return finds_position(reduce.reduction.combiner) ? 2 : info(reduce.reduction.combiner).arity;
}

int cost_of(const Nest& nest, const Nest::Value& value) {
  using Kind = Nest::Value::Kind;
  switch (value.kind) {
    case Kind::constant:
    case Kind::scalar:
      return 0;
    case Kind::compute:
    case Kind::gather:
    case Kind::search:
      return info(value.op).cost;
    case Kind::reduce:
      return info(value.reduction.combiner).cost * static_cast<int>(value.operands.size()) /
             element_arity(nest, value);
    default:
      return 1 + static_cast<int>(value.conditions.size());
  }
}

std::vector<int> phases_of(const Nest& nest) {
  std::vector<int> phases;
  phases.reserve(nest.values.size());
  for (const Nest::Value& value : nest.values) {
    int latest = 0;
    for (const Nest::ValueId operand : value.operands) latest = std::max(latest, phases[operand]);
    phases.push_back(latest + (value.is_loop() ? 1 : 0));
  }
  return phases;
}

std::vector<VariableSet> surroundings_of(const Nest& nest) {
  std::vector<VariableSet> surroundings(nest.extents.size());
  const auto note = [&](VariableSet chain) {
    for (const int variable : chain) surroundings[variable] |= chain & VariableSet::below(variable + 1);
  };
  for (const Nest::Store& store : nest.stores) note(store.loops);
  for (const Nest::Value& value : nest.values) note(value.reduction.within | value.reduction.loops);
  return surroundings;
}

VariableSet parallel_loops(const Nest& nest) {
  VariableSet shared = VariableSet::below(nest.variable_count());
  for (const Nest::Store& store : nest.stores) shared = shared & store.loops;
  for (const Nest::Value& value : nest.values) {
    if (value.is_loop()) shared = shared & value.reduction.within;
  }
  // A shared loop inside one that is not shared cannot move out of it.
  const std::vector<VariableSet> surroundings = surroundings_of(nest);
  for (const int variable : shared) {
    if (!shared.includes(surroundings[variable])) shared.erase(variable);
  }
  return shared;
}

// Only a chunk's extent has variables: it is min(whole chunk, what is left).
const Expr& longest(const Expr& extent) {
  return extent.variables().empty() ? extent : extent.terms()[0].factors[0].left();
}

std::optional<int> Nest::Window::variable() const {
  if (position.variables().empty()) return std::nullopt;
  const std::optional<Expr> step = position.coefficient(position.variables().first());
  return step && step->as_constant().value_or(0) > 0 ? std::optional(position.variables().first())
                                                     : std::nullopt;
}

Expr span_of(const Nest& nest, int variable) {
  const Expr& extent = longest(nest.extents[variable]);
  for (const Nest::Window& window : nest.windows) {
    if (window.variable() != variable) continue;
    const Expr length = ceil_div(window.length, window.position.coefficient(variable).value());
    return extent.is_constant() ? min(extent, length) : length;
  }
  return extent;
}

Expr iterations_of(const Nest& nest, VariableSet loops) {
  Expr count = 1;
  for (const int variable : loops) count = count * longest(nest.extents[variable]);
  return count;
}

}  // namespace plait::ir
