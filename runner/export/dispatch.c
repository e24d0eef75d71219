// From an exported function's arguments to a run of the plan that serves them.
#include "runner/export/export.h"
#include "runner/status.h"

// The memory that the caller passed: the arrays, and then the workspace.
struct Memory {
  uint64_t address;
  uint64_t bytes;
};

static bool conditions_hold(const struct PlaitExport* function, struct PlaitRange conditions,
                            const int64_t* values) {
  for (int32_t index = conditions.first; index < conditions.end; ++index) {
    if (values[function->conditions[index]] < 0) return false;
  }
  return true;
}

// It accepts the sizes that a Function does.
static int check_sizes(const struct PlaitExport* function, int64_t* values) {
  for (int32_t size = 0; size < function->formulas.input_count; ++size) {
    if (values[size] < 0) return kPlaitBadSize;
  }
  if (!plait_compute(&function->formulas, function->checking, values)) return kPlaitBadSize;
  for (int32_t index = function->bounded.first; index < function->bounded.end; ++index) {
    if (values[function->conditions[index]] > function->max_magnitude) return kPlaitBadSize;
  }
  return conditions_hold(function, function->requirements, values) ? kPlaitOk : kPlaitBadSize;
}

// A pitch that is shorter than a row gives a negative gap.
static int gather_gaps(const struct PlaitExport* function, const uint64_t* pitches, int64_t* values) {
  for (int32_t number = 0; number < function->array_count; ++number) {
    const struct PlaitArray* array = &function->arrays[number];
    if (array->gap == kPlaitNone) continue;
    const int64_t pitch = (int64_t)*pitches++;
    if (pitch < 0 || pitch % array->element_bytes != 0) return kPlaitBadSize;
    values[array->gap] = pitch / array->element_bytes - values[array->row_elements];
  }
  return kPlaitOk;
}

// The named sizes are checked first, since the gaps are computed from them.
static int gather_sizes(const struct PlaitExport* function, const uint64_t* given, int64_t* values) {
  const int32_t named = function->named_size_count;
  for (int32_t size = 0; size < function->formulas.input_count; ++size)
    values[size] = size < named ? (int64_t)given[size] : 0;
  plait_load_constants(&function->formulas, values);
  PLAIT_TRY(check_sizes(function, values));
  if (function->formulas.input_count > named) {
    PLAIT_TRY(gather_gaps(function, given + named, values));
    PLAIT_TRY(check_sizes(function, values));
  }
  plait_compute(&function->formulas, function->choosing, values);
  return kPlaitOk;
}

// Returns null for an empty family.
static const struct PlaitSpecialization* choose_specialization(const struct PlaitExport* function,
                                                               struct PlaitRange family,
                                                               const int64_t* values) {
  for (int32_t index = family.first; index < family.end; ++index) {
    const struct PlaitSpecialization* specialization = &function->specializations[index];
    if (conditions_hold(function, specialization->guards, values)) return specialization;
  }
  return NULL;
}

static bool overlap(struct Memory a, struct Memory b) {
  return a.bytes != 0 && b.bytes != 0 && (a.address - b.address < b.bytes || b.address - a.address < a.bytes);
}

static int check_pointers(const struct PlaitExport* function, const struct Memory* memories) {
  const int32_t workspace = function->array_count;
  for (int32_t number = 0; number <= workspace; ++number) {
    const struct Memory memory = memories[number];
    const uint64_t low_bits = number == workspace ? 0 : (uint64_t)function->arrays[number].alignment - 1;
    if (memory.bytes != 0 && (memory.address == 0 || (memory.address & low_bits) != 0))
      return kPlaitBadPointer;
  }
  for (int32_t written = function->parameter_count; written <= workspace; ++written) {
    const int32_t alias = written == workspace ? kPlaitNone : function->arrays[written].alias;
    for (int32_t other = 0; other < written; ++other) {
      const bool is_in_place = other == alias && memories[written].address == memories[other].address;
      if (!is_in_place && overlap(memories[written], memories[other])) return kPlaitOverlap;
    }
  }
  return kPlaitOk;
}

static bool is_any_in_place(const struct PlaitExport* function, const struct Memory* memories) {
  for (int32_t result = function->parameter_count; result < function->array_count; ++result) {
    const int32_t alias = function->arrays[result].alias;
    if (alias != kPlaitNone && memories[alias].bytes != 0 &&
        memories[alias].address == memories[result].address)
      return true;
  }
  return false;
}

// The plans that work in place leave every alias's result in its parameter. So a parameter that the caller
// kept apart is copied to its result, which then stands for it.
static int move_parameters_to_results(struct PlaitCall* call, struct Memory* memories) {
  const struct PlaitExport* function = call->function;
  const struct PlaitRun run = {.context = call};
  for (int32_t result = function->parameter_count; result < function->array_count; ++result) {
    if (function->arrays[result].alias == kPlaitNone) continue;
    struct Memory* parameter = &memories[function->arrays[result].alias];
    const uint64_t to = memories[result].address;
    if (parameter->bytes == 0 || parameter->address == to) continue;
    PLAIT_TRY(call->launcher->device.copy(&run, to, parameter->address, parameter->bytes));
    parameter->address = to;
  }
  return kPlaitOk;
}

// The workspace has the status, and then each temporary.
static void place_buffers(struct PlaitCall* call, const struct Memory* memories, int64_t* values) {
  const struct PlaitSpecialization* specialization = call->specialization;
  const struct PlaitPlan* plan = &specialization->plan;
  const uint64_t status = plait_align_up(memories[call->function->array_count].address);
  uint64_t unused = status + (call->function->has_checks ? kPlaitAlignment : 0);
  for (int32_t buffer = 0; buffer < plan->first_scalar - plan->first_address; ++buffer) {
    const struct PlaitPlace place = specialization->places[buffer];
    uint64_t address = status;
    if (place.kind == kPlaitInArray) address = memories[place.where].address;
    if (place.kind == kPlaitInConstants) address = call->constants + (uint64_t)place.where;
    if (place.kind == kPlaitInWorkspace) {
      address = unused;
      unused += plait_align_up((uint64_t)values[plan->buffer_bytes[buffer]]);
    }
    values[plan->first_address + buffer] = (int64_t)address;
    if (buffer == specialization->scratch) call->scratch = address;
  }
}

static int run_specialization(struct PlaitCall* call, const struct Memory* memories, const int64_t* sizes) {
  const struct PlaitExport* function = call->function;
  const struct PlaitPlan* plan = &call->specialization->plan;
  int64_t values[plan->formulas.value_count + 1];
  uint64_t arguments[plan->max_arguments + 1];
  for (int32_t size = 0; size < function->formulas.input_count; ++size) values[size] = sizes[size];
  for (int32_t value = plan->first_scalar; value < plan->formulas.input_count; ++value)
    values[value] = (int64_t)function->scalars[value - plan->first_scalar];
  plait_load_constants(&plan->formulas, values);
  plait_compute(&plan->formulas, plan->operations, values);
  place_buffers(call, memories, values);

  uint64_t low_bits = 0;
  for (int32_t result = function->parameter_count; result < function->array_count; ++result)
    low_bits |= memories[result].address % kPlaitAlignment;
  call->results_are_aligned = low_bits == 0;

  const struct PlaitRun run = {plan, &call->launcher->device, call, values, arguments};
  return plait_run_steps(&run, (struct PlaitRange){0, plan->step_count});
}

int plait_report_indices(struct PlaitCall* call, uint64_t workspace) {
  const struct PlaitRun run = {.context = call};
  int64_t marks[kPlaitMarkCount] = {0};
  PLAIT_TRY(call->launcher->device.read(&run, marks, plait_align_up(workspace), sizeof marks));
  if (marks[kPlaitIndexMark] != 0) return kPlaitBadIndex;
  return marks[kPlaitMatrixMark] != 0 ? kPlaitBadMatrix : kPlaitOk;
}

int plait_call_routine(const struct PlaitRun* run, const struct PlaitLaunch* launch) {
  const struct PlaitCall* call = run->context;
  const struct PlaitRoutine* routine = &call->specialization->routines[launch->routine];
  return routine->call(run, routine->description);
}

int plait_take_constants_from(struct PlaitCall* call, struct PlaitOpenWeights* open_weights) {
  call->weights = plait_hold_weights(open_weights);
  if (call->weights == NULL) return kPlaitNoWeights;
  call->constants = call->weights->weights.data;
  return kPlaitOk;
}

static int check_and_run(struct PlaitCall* call, const uint64_t* arguments) {
  const struct PlaitExport* function = call->function;
  const uint64_t* sizes = arguments + function->array_count;
  const uint64_t workspace = sizes[function->formulas.input_count];
  call->threads_or_stream = (void*)(uintptr_t)sizes[function->formulas.input_count + 1];

  int64_t values[function->formulas.value_count + 1];
  PLAIT_TRY(gather_sizes(function, sizes, values));
  const struct PlaitSpecialization* apart = choose_specialization(function, function->apart, values);
  const struct PlaitSpecialization* in_place = choose_specialization(function, function->in_place, values);

  // The workspace must suit both, so that whether a call is refused does not depend on which one runs.
  struct Memory memories[function->array_count + 1];
  for (int32_t number = 0; number < function->array_count; ++number)
    memories[number] = (struct Memory){arguments[number], (uint64_t)values[function->arrays[number].bytes]};
  const uint64_t bytes_apart = plait_workspace_use(function, apart, values);
  const uint64_t bytes_in_place = in_place == NULL ? 0 : plait_workspace_use(function, in_place, values);
  memories[function->array_count] =
      (struct Memory){workspace, bytes_apart > bytes_in_place ? bytes_apart : bytes_in_place};
  PLAIT_TRY(check_pointers(function, memories));

  PLAIT_TRY(call->launcher->start(call));
  for (int word = 0; function->has_checks && word < kPlaitMarkCount; ++word)
    PLAIT_TRY(call->launcher->clear_word(call, plait_align_up(workspace) + word * sizeof(int64_t)));
  call->specialization = is_any_in_place(function, memories) ? in_place : apart;
  if (call->specialization == in_place) PLAIT_TRY(move_parameters_to_results(call, memories));
  PLAIT_TRY(run_specialization(call, memories, values));
  const bool reports_now = function->has_checks && !call->launcher->is_asynchronous;
  return reports_now ? plait_report_indices(call, workspace) : kPlaitOk;
}

int plait_dispatch(struct PlaitCall* call, const uint64_t* arguments) {
  const int status = check_and_run(call, arguments);
  if (call->weights != NULL) plait_drop_weights(call->weights);
  return status;
}
