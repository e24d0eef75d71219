// Runs an export's kernels on the calling thread, or in parts through the caller's plait_threads.
#pragma once

#include <stdint.h>

#include "runner/export/export.h"

#ifdef __cplusplus
extern "C" {
#endif

// A launch gets one part for each so many additions.
enum { kPlaitAdditionsPerPart = 1 << 17 };
// A kernel that has scratch memory runs in at most so many parts, each with its own in the workspace.
enum { kPlaitMaxWorkers = 64 };

struct PlaitCpuKernel {
  // See codegen::KernelFunction.
  void (*usual)(const uint64_t* arguments, int64_t first_task, int64_t end_task, void* scratch);
  // Instead, if every result has kPlaitAlignment. It may be null.
  void (*streaming)(const uint64_t* arguments, int64_t first_task, int64_t end_task, void* scratch);
  int64_t worker_bytes;  // of scratch memory
};

// Bits that must be set in a word that tells of the CPU's features: a result of x86's cpuid, or on AArch64 a
// value of the auxiliary vector.
struct PlaitFeatureBits {
  uint32_t leaf;  // or the type of that value
  uint32_t subleaf;
  uint32_t in;  // 0 to 3, for eax, ebx, ecx and edx
  uint32_t mask;
};

struct PlaitCpuTarget {
  const char* name;
  const struct PlaitFeatureBits* features;
  int32_t feature_count;
  uint32_t saved_registers;  // bits that the system must have set in x86's XCR0
};

struct PlaitCpuLibrary {
  const struct PlaitCpuKernel* kernels;  // of all entry points and targets
  const struct PlaitCpuTarget* targets;  // from the best
  int32_t target_count;
  int32_t* choice;  // of a target
  // It has either the first, or the other two.
  const char* constants;
  const struct PlaitWeightsFile* weights_file;
  struct PlaitOpenWeights* open_weights;
};

bool plait_cpu_supports(const struct PlaitCpuTarget* target);
// The number of the target that calls use: the best that the CPU supports, unless another was set. kPlaitNone
// if it supports none.
int32_t plait_chosen_target(const struct PlaitCpuLibrary* library);

// The plait_threads of the header.
struct PlaitThreads {
  void (*parallel_for)(void* pool, int parts, void (*run)(void* job, int part), void* job);
  void* pool;
  int max_parts;
};

// Between these two, the thread has the default floating-point modes. The first returns those that it had.
uint64_t plait_enter_default_floats(void);
void plait_leave_default_floats(uint64_t callers);

// The call of a PlaitRoutine whose description is a PlaitLapackRoutine.
int plait_call_lapack(const struct PlaitRun* run, const void* description);

// The functions of the header, with a word for each of their arguments.
int plait_call_on_cpu(const struct PlaitEntryPoint* entry, const uint64_t* arguments);
const char* plait_target_name(const struct PlaitCpuLibrary* library, const uint64_t* arguments);
int plait_set_target(const struct PlaitCpuLibrary* library, const uint64_t* arguments);
int plait_open_weights_on_cpu(const struct PlaitCpuLibrary* library, const uint64_t* arguments);
int plait_use_weights_on_cpu(const struct PlaitCpuLibrary* library, const uint64_t* arguments);
int plait_close_weights_on_cpu(const struct PlaitCpuLibrary* library, const uint64_t* arguments);

#ifdef __cplusplus
}
#endif
