#include "runner/steps.h"

#include "runner/status.h"

static uint64_t sum_of(const int64_t* values, struct PlaitSum sum) {
  return (uint64_t)values[sum.base] + (uint64_t)values[sum.offset];
}

uint64_t* plait_pack_arguments(const struct PlaitRun* run, const struct PlaitLaunch* launch,
                               uint64_t* words) {
  const struct PlaitSum* arguments = run->plan->arguments;
  const int64_t* values = run->values;
  for (int32_t index = launch->arguments.first; index < launch->arguments.end; ++index)
    *words++ = sum_of(values, arguments[index]);
  return words;
}

static int run_launch(const struct PlaitRun* run, const struct PlaitLaunch* launch) {
  if (run->values[launch->tasks] <= 0) return 0;
  plait_pack_arguments(run, launch, run->arguments);
  return run->device->launch(run, launch);
}

static int run_call(const struct PlaitRun* run, const struct PlaitLaunch* call) {
  if (run->values[call->tasks] <= 0) return 0;
  plait_pack_arguments(run, call, run->arguments);
  const int status = run->device->call(run, call);
  return status == kPlaitRefused && call->kernel != kPlaitNone ? run->device->launch(run, call) : status;
}

static int copy_bytes(const struct PlaitRun* run, uint64_t to, uint64_t from, int64_t bytes) {
  return bytes <= 0 ? 0 : run->device->copy(run, to, from, (size_t)bytes);
}

static int run_copy(const struct PlaitRun* run, const struct PlaitCopy* copy) {
  const int64_t* values = run->values;
  return copy_bytes(run, sum_of(values, copy->to), sum_of(values, copy->from), values[copy->bytes]);
}

static int read_flag(const struct PlaitRun* run, struct PlaitSum address, uint8_t* flag) {
  return run->device->read(run, flag, sum_of(run->values, address), sizeof *flag);
}

static void swap_addresses(const struct PlaitRun* run, struct PlaitRange swaps) {
  for (int32_t index = swaps.first; index < swaps.end; ++index) {
    const struct PlaitSwap* swap = &run->plan->swaps[index];
    const int64_t first = run->values[swap->first];
    run->values[swap->first] = run->values[swap->second];
    run->values[swap->second] = first;
  }
}

// After an odd number of swaps, each state lies in the memory of its partner.
static int undo_swaps(const struct PlaitRun* run, struct PlaitRange swaps) {
  const int64_t* values = run->values;
  swap_addresses(run, swaps);
  for (int32_t index = swaps.first; index < swaps.end; ++index) {
    const struct PlaitSwap* swap = &run->plan->swaps[index];
    PLAIT_TRY(
        copy_bytes(run, (uint64_t)values[swap->first], (uint64_t)values[swap->second], values[swap->bytes]));
  }
  return 0;
}

static int run_loop(const struct PlaitRun* run, const struct PlaitLoop* loop, struct PlaitRange body) {
  const int64_t count = loop->count == kPlaitNone ? INT64_MAX : run->values[loop->count];
  int64_t counter = 0;
  for (; counter < count; ++counter) {
    if (run->device->poll != NULL) PLAIT_TRY(run->device->poll(run));
    run->values[loop->counter] = counter;
    plait_compute(&run->plan->formulas, loop->operations, run->values);
    if (loop->condition.base != kPlaitNone) {
      uint8_t holds = 0;
      PLAIT_TRY(read_flag(run, loop->condition, &holds));
      if (holds == 0) break;
    }
    PLAIT_TRY(plait_run_steps(run, body));
    swap_addresses(run, loop->swaps);
  }
  return counter % 2 == 0 ? 0 : undo_swaps(run, loop->swaps);
}

static int run_branch(const struct PlaitRun* run, const struct PlaitBranch* branch, struct PlaitRange arms) {
  uint8_t holds = 0;
  PLAIT_TRY(read_flag(run, branch->predicate, &holds));
  if (holds != 0) return plait_run_steps(run, (struct PlaitRange){arms.first, branch->if_false});
  return plait_run_steps(run, (struct PlaitRange){branch->if_false, arms.end});
}

static int run_measure(const struct PlaitRun* run, const struct PlaitMeasure* measure) {
  int64_t* size = &run->values[measure->size];
  PLAIT_TRY(run->device->read(run, size, sum_of(run->values, measure->source), sizeof *size));
  plait_compute(&run->plan->formulas, measure->operations, run->values);
  return run->device->allocate_measured(run, measure->size);
}

int plait_run_steps(const struct PlaitRun* run, struct PlaitRange steps) {
  for (int32_t index = steps.first; index < steps.end; index = run->plan->steps[index].end) {
    const struct PlaitStep* step = &run->plan->steps[index];
    const struct PlaitRange inside = {index + 1, step->end};
    switch ((enum PlaitStepKind)step->kind) {
      case kPlaitLaunch:
        PLAIT_TRY(run_launch(run, &step->launch));
        break;
      case kPlaitCall:
        PLAIT_TRY(run_call(run, &step->launch));
        break;
      case kPlaitCopy:
        PLAIT_TRY(run_copy(run, &step->copy));
        break;
      case kPlaitLoop:
        PLAIT_TRY(run_loop(run, &step->loop, inside));
        break;
      case kPlaitBranch:
        PLAIT_TRY(run_branch(run, &step->branch, inside));
        break;
      case kPlaitMeasure:
        PLAIT_TRY(run_measure(run, &step->measure));
        break;
    }
  }
  return 0;
}
