// An exported function as tables, and what runs them. codegen/export/ writes the tables, and links them with
// this code. The code needs no header of libc, so that it can be compiled for any target.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "runner/export/weights.h"
#include "runner/steps.h"

#ifdef __cplusplus
extern "C" {
#endif

// What an exported function returns. Programs have these numbers compiled in, so they never change. A
// negative status is a CUresult, negated.
enum PlaitStatus {
  kPlaitOk,
  kPlaitBadSize,
  kPlaitBadPointer,
  kPlaitOverlap,
  kPlaitWrongTarget,
  kPlaitNoDriver,
  kPlaitBadIndex,
  kPlaitBadMatrix,
  kPlaitNoLapack,
  kPlaitNoMemory,
  kPlaitNoWeights,
  kPlaitUnreadableWeights,
  kPlaitNotSafetensors,
  kPlaitTruncatedWeights,
  kPlaitOtherTensors,
  kPlaitOtherValues,
  kPlaitCorruptWeights,
};

// The words in the first block of the workspace, if the function has checks. All checks of a kind mark one.
enum { kPlaitIndexMark, kPlaitMatrixMark, kPlaitMarkCount };

// Of each block of the workspace, and of the constants.
enum { kPlaitAlignment = 64 };

// A parameter or a result.
struct PlaitArray {
  int32_t bytes;  // the position of a value: from its first element to the end of its last
  int32_t alignment;
  int32_t alias;         // of a result: the parameter whose address it may have. Otherwise kPlaitNone
  int32_t gap;           // the size that is the gap between its rows, or kPlaitNone if it has no pitch
  int32_t row_elements;  // the position of a value, if it has a pitch
  int32_t element_bytes;
};

enum PlaitPlaceKind { kPlaitInArray, kPlaitInConstants, kPlaitInWorkspace, kPlaitInStatus };

// Where one of a plan's buffers lies.
struct PlaitPlace {
  int64_t kind;   // a PlaitPlaceKind
  int64_t where;  // the number of the array, or an offset in the constants
};

struct PlaitRoutine {
  // Returns 0, kPlaitRefused or a PlaitStatus. The arguments are in run->arguments.
  int (*call)(const struct PlaitRun* run, const void* description);
  const void* description;
};

struct PlaitSpecialization {
  struct PlaitPlan plan;                // Its launches number the kernels as the library does.
  const struct PlaitPlace* places;      // for each buffer
  const struct PlaitRoutine* routines;  // for each library call
  struct PlaitRange guards;             // in PlaitExport::conditions
  int32_t scratch;                      // the buffer that is the launches' scratch memory, or kPlaitNone
  int32_t temporary_count;              // how many buffers lie in the workspace
};

// One function, planned for one target.
struct PlaitExport {
  // Their inputs are the named sizes, and then the gaps of the pitches.
  struct PlaitFormulas formulas;
  struct PlaitRange checking;  // the operations behind `requirements`, `bounded` and the rows' lengths
  struct PlaitRange choosing;  // the other operations

  const int32_t* conditions;       // positions of values. Each holds if its value is not negative
  struct PlaitRange requirements;  // in `conditions`
  struct PlaitRange bounded;       // likewise, but these values must be at most `max_magnitude`
  int64_t max_magnitude;

  const struct PlaitArray* arrays;  // the parameters, and then the results
  int32_t parameter_count;
  int32_t array_count;
  int32_t named_size_count;
  int32_t has_checks;

  // A call runs the first specialization of a family whose guards hold, and the last has none. Those of the
  // second family, which may be empty, leave the result of every alias in its parameter's memory.
  const struct PlaitSpecialization* specializations;
  struct PlaitRange apart;
  struct PlaitRange in_place;
  const uint64_t* scalars;

  // For plait_workspace_bound. Cell k along each of the first `cut_size_count` sizes is [cuts[k], cuts[k +
  // 1]).
  const int64_t* cuts;
  int32_t cell_count;
  int32_t cut_size_count;
};

// A function of the header.
struct PlaitEntryPoint {
  const void* library;                 // a PlaitCpuLibrary or a PlaitGpuLibrary, which all entry points share
  const struct PlaitExport* variants;  // for each of its targets
  int32_t variant_count;
};

struct PlaitCall;

// All that the dispatcher knows of a kind of device. The context of its runs is the PlaitCall.
struct PlaitLauncher {
  struct PlaitDevice device;
  // Readies the device, and sets the call's constants. Holds the weights, if they come from a file.
  int (*start)(struct PlaitCall* call);
  // Sets a word to zero, in order with the steps.
  int (*clear_word)(struct PlaitCall* call, uint64_t address);
  bool is_asynchronous;  // Then a call returns before its kernels have run.
};

// One call of an exported function. A launcher may make it the first member of a larger struct.
struct PlaitCall {
  const void* library;
  const struct PlaitExport* function;
  const struct PlaitLauncher* launcher;
  void* threads_or_stream;
  uint64_t constants;
  struct PlaitWeightsSlot* weights;  // that it holds, or null
  const struct PlaitSpecialization* specialization;
  uint64_t scratch;
  bool results_are_aligned;  // to kPlaitAlignment
};

// Checks the arguments, which are those of the exported function with a word for each, and runs the plan that
// serves them. The call has its library, its function and its launcher.
int plait_dispatch(struct PlaitCall* call, const uint64_t* arguments);
// Waits for the earlier steps, and returns kPlaitBadIndex or kPlaitBadMatrix if a check has marked this
// workspace.
int plait_report_indices(struct PlaitCall* call, uint64_t workspace);

// The `call` of every device.
int plait_call_routine(const struct PlaitRun* run, const struct PlaitLaunch* launch);

// For a launcher's `start`. Returns kPlaitNoWeights if none are open.
int plait_take_constants_from(struct PlaitCall* call, struct PlaitOpenWeights* open_weights);

// These two leave room to align. A sum that would overflow stays at its most, which no allocation can give.
//
// The bytes of workspace that the specialization touches, for sizes that it serves.
uint64_t plait_workspace_use(const struct PlaitExport* function,
                             const struct PlaitSpecialization* specialization, const int64_t* sizes);
// NAME_workspace_bytes: enough for every valid call with named sizes up to these, which may be any, on every
// target. It never falls as a size grows.
uint64_t plait_workspace_bound(const struct PlaitEntryPoint* entry, const uint64_t* named_sizes);

static inline uint64_t plait_align_up(uint64_t bytes) {
  return (bytes + kPlaitAlignment - 1) & -(uint64_t)kPlaitAlignment;
}

#ifdef __cplusplus
}
#endif
