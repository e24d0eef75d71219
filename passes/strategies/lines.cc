#include "passes/strategies/lines.h"

#include <absl/strings/str_cat.h>

#include "passes/cost/traffic.h"
#include "passes/lower/loops.h"
#include "passes/nest/coalesce_loops.h"

namespace plait::passes {
namespace {

constexpr int kUnitsInABlock = 128;

}  // namespace

Expr Lines::count(VariableSet variables) const {
  Expr total = 1;
  for (const int variable : variables) total = total * nest.extents[variable];
  return total;
}

Lines lines_of(Nest nest, const Ordering& ordering, ir::SizeOracle& sizes) {
  // An axis of extent 1 has no loop yet.
  const int along = ordering.variable.value_or(nest.variable_count());
  if (along == nest.variable_count()) nest.extents.push_back(1);
  for (Nest::Store& store : nest.stores) store.loops.insert(along);

  // A store at the position along the axis keeps that loop out of every join, and then tells its new number.
  Nest::Store marker = nest.stores.front();
  marker.index = Expr::variable(along);
  nest.stores.push_back(std::move(marker));
  Lines lines{coalesce_loops(std::move(nest), sizes)};
  lines.along = lines.nest.stores.back().index.as_variable().value_or(lines.nest.variable_count() - 1);
  lines.operand = lines.nest.stores.back().value;
  lines.nest.stores.pop_back();
  return lines;
}

Lines without_stores(Lines lines) {
  lines.nest.stores.clear();
  return lines;
}

void bind_position(Scope& scope, const Lines& lines, VariableSet variables, Expr number) {
  while (!variables.empty()) {
    const int variable = variables.last();
    const Expr& extent = lines.nest.extents[variable];
    variables.erase(variable);
    scope.bind(variable, scope.bounds().simplify(variables.empty() ? number : mod(number, extent)));
    number = floor_div(number, extent);
  }
}

Expr for_each_unit(Scope& root, const Expr& units,
                   absl::FunctionRef<void(Scope&, const Expr&, const Expr&)> body) {
  const int threads = root.target().is_gpu() ? kUnitsInABlock : 1;
  Expr tasks = ceil_div(units, threads);
  for_each_task(root, tasks, threads, 1, [&](Scope& inner, const Expr& task) {
    const Expr unit = task * threads + inner.thread_number;
    if (is_multiple_of(units, threads)) return body(inner, unit, 1);
    body(inner, min(unit, units - 1), min(max(units - unit, 0), 1));
  });
  return tasks;
}

int declare_argument(LoweredNest& lowered, int memory, const Nest::Memory& description, bool written) {
  lowered.memories.push_back(memory);
  lowered.kernel.memories.push_back(
      {.dtype = description.dtype, .alignment = description.alignment, .written = written});
  return static_cast<int>(lowered.memories.size()) - 1;
}

ir::Launch& add_launch_over(NestPlan& plan, const Lines& lines, LoweredNest lowered, const std::string& name,
                            int cost) {
  const Nest& nest = lines.nest;
  const std::string dtype(ir::name(nest.values[lines.operand].dtype));
  ir::Launch& launch = plan.add(std::move(lowered), absl::StrCat(name, "_", dtype)).launch;
  launch.work = product(nest.extents);
  launch.cost_per_element = cost;
  for (const Nest::Value& value : nest.values) launch.cost_per_element += cost_of(nest, value);
  launch.bytes_read = bytes_read(nest);
  return launch;
}

}  // namespace plait::passes
