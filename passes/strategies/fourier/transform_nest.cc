#include "passes/strategies/fourier/transform_nest.h"

#include <algorithm>

#include "ir/check.h"
#include "passes/nest/coalesce_loops.h"
#include "passes/nest/nest_builder.h"

namespace plait::passes {
namespace {

std::vector<Expr> indices_read_for(const Nest& nest, std::span<const Nest::ValueId> roots) {
  const std::vector<bool> needed = needed_by(nest, roots);
  std::vector<Expr> indices;
  for (Nest::ValueId id = 0; id < nest.value_count(); ++id) {
    if (needed[id] && nest.values[id].reads_memory()) indices.push_back(nest.values[id].index);
  }
  return indices;
}

}  // namespace

Expr TransformNest::count(VariableSet variables) const {
  Expr total = 1;
  for (const int variable : variables) total = total * nest.extents[variable];
  return total;
}

std::vector<Nest::ValueId> TransformNest::stored_values() const {
  std::vector<Nest::ValueId> values;
  for (const Nest::Store& store : nest.stores) values.push_back(store.value);
  return values;
}

std::vector<Expr> TransformNest::operand_indices() const { return indices_read_for(nest, operand); }

std::vector<Expr> TransformNest::epilogue_indices() const {
  std::vector<Expr> indices = indices_read_for(nest, stored_values());
  for (const Nest::Store& store : nest.stores) indices.push_back(store.index);
  return indices;
}

void TransformNest::bind_line(Scope& scope, VariableSet variables, Expr number) const {
  while (!variables.empty()) {
    const int variable = variables.last();
    variables.erase(variable);
    scope.bind(variable,
               scope.bounds().simplify(variables.empty() ? number : mod(number, nest.extents[variable])));
    number = floor_div(number, nest.extents[variable]);
  }
}

void TransformNest::emit_epilogue(Scope& scope, Values& values) const {
  values.emit_stores(scope, all_stores(nest).stores, values.evaluate(scope, stored_values()));
}

TransformNest take_apart(const Nest& nest, const ir::Node& transform, ir::SizeOracle& sizes) {
  TransformNest parts{transform.as<ir::Fourier>(), transform.dtype, coalesce_loops(nest, sizes)};
  const auto is_transformed = [&](int memory) { return nest.memories[memory].is_scratch; };
  for (const Nest::Store& store : parts.nest.stores) {
    if (is_transformed(store.memory)) parts.operand.push_back(store.value);
  }
  std::erase_if(parts.nest.stores, [&](const Nest::Store& store) { return is_transformed(store.memory); });

  // A result becomes a value that reads no memory. It differs from line to line, and so does all that
  // follows.
  const ir::Bounds bounds(parts.nest.extents, &sizes);
  for (Nest::ValueId id = 0; id < parts.nest.value_count(); ++id) {
    Nest::Value& value = parts.nest.values[id];
    for (const Nest::ValueId operand : value.operands)
      value.variables |= parts.nest.values[operand].variables;
    if (value.kind != Nest::Value::Kind::load || !is_transformed(value.slot)) continue;
    const std::optional<int64_t> part = bounds.simplify(mod(value.index, 2)).as_constant();
    const Expr position = bounds.simplify(floor_div(value.index, 2));
    ir::check(part && VariableSet::of(parts.along_result()).includes(position.variables()),
              "the nest reads one part of a transform, along one loop");
    parts.results.push_back({id, position, static_cast<int>(part.value_or(0))});
    value = {.kind = Nest::Value::Kind::index,
             .dtype = value.dtype,
             .variables = parts.over_lines() | VariableSet::of(parts.along_result())};
  }
  return parts;
}

}  // namespace plait::passes
