// The one definition of a plan's steps, for the JIT and for exported functions alike.
//
// A PlaitPlan is an ir::Plan as a table; ir/plan/plan.h says what each step means. A PlaitDevice does the
// work of the steps. The runner allocates nothing and keeps no state, so any number of threads may run one
// plan.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "runner/formulas.h"

#ifdef __cplusplus
extern "C" {
#endif

// In place of the position of a value, or of a kernel.
enum { kPlaitNone = -1 };

// The sum of two values: a buffer's address and an offset, or any other argument and zero.
struct PlaitSum {
  int32_t base;
  int32_t offset;
};

// Of a kernel, or of a library's routine with perhaps a kernel as its fallback.
struct PlaitLaunch {
  int32_t number;               // in ir::Plan::launches
  int32_t kernel;               // in ir::Plan::kernels, or kPlaitNone
  int32_t routine;              // of a call, in ir::routines_of
  struct PlaitRange arguments;  // in PlaitPlan::arguments
  int32_t tasks;                // these two are positions of values
  int32_t work;
  int32_t cost;  // of an element of the work, in additions, with its load and store
};

struct PlaitCopy {
  struct PlaitSum to;
  struct PlaitSum from;
  int32_t bytes;
};

// Positions of values: two addresses, and the size of either buffer.
struct PlaitSwap {
  int32_t first;
  int32_t second;
  int32_t bytes;
};

struct PlaitLoop {
  int32_t counter;
  int32_t count;                 // or kPlaitNone
  struct PlaitSum condition;     // or kPlaitNone in its base
  struct PlaitRange swaps;       // in PlaitPlan::swaps
  struct PlaitRange operations;  // that depend on the counter
};

struct PlaitBranch {
  struct PlaitSum predicate;
  int32_t if_false;  // the first step of that arm. The other arm comes before it
};

struct PlaitMeasure {
  struct PlaitSum source;
  int32_t size;
  struct PlaitRange operations;  // that depend on the size
};

enum PlaitStepKind { kPlaitLaunch, kPlaitCall, kPlaitCopy, kPlaitLoop, kPlaitBranch, kPlaitMeasure };

// The steps inside a loop or a branch follow it in the table.
struct PlaitStep {
  int32_t kind;  // a PlaitStepKind
  int32_t end;   // the position after this step and those inside it
  union {
    struct PlaitLaunch launch;  // or a call
    struct PlaitCopy copy;
    struct PlaitLoop loop;
    struct PlaitBranch branch;
    struct PlaitMeasure measure;
  };
};

// The inputs of its formulas are the size parameters, the local sizes, the address of each buffer and the
// scalars, in that order.
struct PlaitPlan {
  struct PlaitFormulas formulas;
  const struct PlaitStep* steps;
  const struct PlaitSum* arguments;
  const struct PlaitSwap* swaps;
  const int32_t*
      buffer_bytes;  // for each buffer, the position of its size, or kPlaitNone if that is measured
  struct PlaitRange operations;  // that depend on no local size
  int32_t sizing_end;            // those of them before this one give the buffers' sizes
  int32_t first_address;
  int32_t first_scalar;
  int32_t step_count;
  int32_t max_arguments;  // of any launch
};

struct PlaitRun;

// A status: the library is missing, has refused or has failed, and may have written the results in part. It
// ends the run only if the call has no fallback.
enum { kPlaitRefused = INT32_MAX };

// Each function returns 0, or else a status that ends the run at once.
struct PlaitDevice {
  // For these two, the arguments are in run->arguments, and there is at least one task. The second may be
  // null if no step calls a library.
  int (*launch)(const struct PlaitRun* run, const struct PlaitLaunch* launch);
  int (*call)(const struct PlaitRun* run, const struct PlaitLaunch* call);
  // These two come after all earlier steps, and have at least one byte. A read has finished when it returns.
  int (*copy)(const struct PlaitRun* run, uint64_t to, uint64_t from, size_t bytes);
  int (*read)(const struct PlaitRun* run, void* to, uint64_t from, size_t bytes);
  // Sets the addresses of the buffers that waited for this size. It may be null if no step measures.
  int (*allocate_measured)(const struct PlaitRun* run, int32_t size);
  // Called before each iteration of a loop, unless it is null.
  int (*poll)(const struct PlaitRun* run);
};

struct PlaitRun {
  const struct PlaitPlan* plan;
  const struct PlaitDevice* device;
  void* context;        // the device's own
  int64_t* values;      // with the inputs set, the constants loaded, and plan->operations computed
  uint64_t* arguments;  // room for plan->max_arguments
};

// Runs whole steps, outside any loop or branch. Returns 0, or the status of the device that ended the run.
int plait_run_steps(const struct PlaitRun* run, struct PlaitRange steps);

// Returns the end of the words that it wrote.
uint64_t* plait_pack_arguments(const struct PlaitRun* run, const struct PlaitLaunch* launch, uint64_t* words);

#ifdef __cplusplus
}
#endif
