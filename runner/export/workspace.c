// How large an exported function's workspace is.
//
// For NAME_workspace_bytes, the sizes are cut into a fixed grid of cells. In each cell, interval arithmetic
// tells which specializations may serve a call, and bounds their temporaries. The result is the largest bound
// over the parts of the cells that lie below the given sizes. As a size grows, those parts only widen and
// multiply, so the result cannot fall.
//
// Any grid is safe. A finer one is tighter, because a specialization that serves only small sizes is then not
// charged for large ones.
#include "runner/export/export.h"
#include "runner/export/intervals.h"

static uint64_t add_bytes(uint64_t a, uint64_t b) { return a + b < a ? UINT64_MAX : a + b; }

static uint64_t add_block(uint64_t total, int64_t bytes) {
  return add_bytes(total, plait_align_up((uint64_t)plait_max(bytes, 0)));
}

static uint64_t status_bytes(const struct PlaitExport* function) {
  return function->has_checks ? kPlaitAlignment : 0;
}

static uint64_t with_room_to_align(uint64_t bytes) {
  return bytes == 0 ? 0 : add_bytes(bytes, kPlaitAlignment - 1);
}

static struct PlaitRange sizing_operations(const struct PlaitPlan* plan) {
  return (struct PlaitRange){plan->operations.first, plan->sizing_end};
}

uint64_t plait_workspace_use(const struct PlaitExport* function,
                             const struct PlaitSpecialization* specialization, const int64_t* sizes) {
  uint64_t total = status_bytes(function);
  if (specialization->temporary_count == 0) return with_room_to_align(total);
  const struct PlaitPlan* plan = &specialization->plan;
  int64_t values[plan->formulas.value_count];
  for (int32_t size = 0; size < function->formulas.input_count; ++size) values[size] = sizes[size];
  plait_load_constants(&plan->formulas, values);
  plait_compute(&plan->formulas, sizing_operations(plan), values);
  for (int32_t buffer = 0; buffer < plan->first_scalar - plan->first_address; ++buffer) {
    if (specialization->places[buffer].kind == kPlaitInWorkspace)
      total = add_block(total, values[plan->buffer_bytes[buffer]]);
  }
  return with_room_to_align(total);
}

// As that, for sizes in ranges, and with no room to align.
static uint64_t bound_specialization(const struct PlaitExport* function,
                                     const struct PlaitSpecialization* specialization,
                                     const struct PlaitInterval* sizes) {
  uint64_t total = status_bytes(function);
  if (specialization->temporary_count == 0) return total;
  const struct PlaitPlan* plan = &specialization->plan;
  struct PlaitInterval values[plan->formulas.value_count];
  for (int32_t size = 0; size < function->formulas.input_count; ++size) values[size] = sizes[size];
  plait_bound(&plan->formulas, sizing_operations(plan), values);
  for (int32_t buffer = 0; buffer < plan->first_scalar - plan->first_address; ++buffer) {
    if (specialization->places[buffer].kind == kPlaitInWorkspace)
      total = add_block(total, values[plan->buffer_bytes[buffer]].high);
  }
  return total;
}

struct Search {
  const struct PlaitExport* function;
  const int64_t* limits;         // of the sizes
  struct PlaitInterval* values;  // of the function's formulas. The sizes are the box that is being looked at
  uint64_t bytes;                // the largest bound of a cell so far
};

// Bounds on the least of the conditions. They may hold if its high end is not negative, and must if its low
// is not.
static struct PlaitInterval least_condition(const struct Search* search, struct PlaitRange conditions) {
  struct PlaitInterval least = {0, 0};
  for (int32_t index = conditions.first; index < conditions.end; ++index) {
    const struct PlaitInterval value = search->values[search->function->conditions[index]];
    least = (struct PlaitInterval){plait_min(least.low, value.low), plait_min(least.high, value.high)};
  }
  return least;
}

static uint64_t bound_family(const struct Search* search, struct PlaitRange family, uint64_t most) {
  for (int32_t index = family.first; index < family.end; ++index) {
    const struct PlaitSpecialization* specialization = &search->function->specializations[index];
    const struct PlaitInterval guards = least_condition(search, specialization->guards);
    if (guards.high < 0) continue;
    const uint64_t bytes = bound_specialization(search->function, specialization, search->values);
    if (bytes > most) most = bytes;
    if (guards.low >= 0) break;
  }
  return most;
}

// It is at least the bound of any box inside this one.
static uint64_t bound_box(const struct Search* search) {
  const struct PlaitExport* function = search->function;
  plait_bound(&function->formulas, (struct PlaitRange){function->checking.first, function->choosing.end},
              search->values);
  if (least_condition(search, function->requirements).high < 0) return 0;
  return bound_family(search, function->in_place, bound_family(search, function->apart, 0));
}

// Halves the cells along this size, and then along the later ones. The upper half comes first, so that most
// boxes can be passed over whole.
static void search_cells(struct Search* search, int32_t size, struct PlaitRange cells) {
  const struct PlaitExport* function = search->function;
  const int64_t limit = search->limits[size];
  if (function->cuts[cells.first] > limit) return;
  search->values[size] =
      (struct PlaitInterval){function->cuts[cells.first], plait_min(function->cuts[cells.end] - 1, limit)};
  const uint64_t bytes = bound_box(search);
  if (bytes > search->bytes) {
    if (cells.end - cells.first > 1) {
      const int32_t middle = (cells.first + cells.end) / 2;
      search_cells(search, size, (struct PlaitRange){middle, cells.end});
      search_cells(search, size, (struct PlaitRange){cells.first, middle});
    } else if (size + 1 < function->cut_size_count) {
      search_cells(search, size + 1, (struct PlaitRange){0, function->cell_count});
    } else {
      search->bytes = bytes;
    }
  }
  search->values[size] = (struct PlaitInterval){0, limit};
}

static uint64_t bound_variant(const struct PlaitExport* function, const uint64_t* named_sizes) {
  int64_t limits[function->formulas.input_count + 1];
  struct PlaitInterval values[function->formulas.value_count + 1];
  for (int32_t size = 0; size < function->formulas.input_count; ++size) {
    limits[size] = size < function->named_size_count ? (int64_t)named_sizes[size] : function->max_magnitude;
    if (limits[size] < 0) return 0;
    values[size] = (struct PlaitInterval){0, limits[size]};
  }
  struct Search search = {function, limits, values, 0};
  if (function->cut_size_count == 0) return with_room_to_align(bound_box(&search));
  search_cells(&search, 0, (struct PlaitRange){0, function->cell_count});
  return with_room_to_align(search.bytes);
}

uint64_t plait_workspace_bound(const struct PlaitEntryPoint* entry, const uint64_t* named_sizes) {
  uint64_t most = 0;
  for (int32_t index = 0; index < entry->variant_count; ++index) {
    const uint64_t bytes = bound_variant(&entry->variants[index], named_sizes);
    if (bytes > most) most = bytes;
  }
  return most;
}
