#include "passes/strategies/sort/rows.h"

namespace plait::passes {

SortedRows::SortedRows(const Nest& nest, const Request& request)
    : lines(lines_of(nest, *request.ordering, request.sizes)),
      sorting(request.ordering->node->as<ir::Sorting>()),
      count(request.ordering->node->shape[sorting.axis]),
      result_dtype(request.ordering->node->dtype) {
  for (const Nest::Store& store : lines.nest.stores) {
    results.push_back(store.memory);
    Nest::Memory& memory = lines.nest.memories[store.memory];
    memory = {.dtype = result_dtype, .alignment = memory.alignment, .elements = rows() * count};
  }
  lines.nest.stores.clear();
}

Expr SortedRows::stride(int variable) const {
  Expr elements = 1;
  for (int later = variable + 1; later < lines.nest.variable_count(); ++later)
    elements = elements * (later == lines.along ? count : lines.nest.extents[later]);
  return elements;
}

Expr SortedRows::result_start(const Scope& scope) const {
  Expr start;
  for (const int variable : lines.others()) start = start + scope.positions[variable] * stride(variable);
  return start;
}

std::vector<int> SortedRows::declare_results(LoweredNest& lowered) const {
  std::vector<int> declared;
  declared.reserve(results.size());
  for (const int memory : results)
    declared.push_back(declare_argument(lowered, memory, lines.nest.memories[memory], true));
  return declared;
}

int SortedRows::add_temporary(DType dtype, const Expr& elements) {
  lines.nest.memories.push_back({.dtype = dtype, .alignment = ir::kBufferAlignment, .elements = elements});
  return static_cast<int>(lines.nest.memories.size()) - 1;
}

void mark_earlier_launches(NestPlan& plan) {
  for (PlannedLaunch& earlier : std::span(plan.launches).first(plan.launches.size() - 1)) {
    earlier.role = PlannedLaunch::Role::partial;
    earlier.launch.reason = "a sort merges its runs in later launches";
  }
}

}  // namespace plait::passes
