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

// Bits that x86's cpuid must report.
struct PlaitCpuidBits {
  uint32_t leaf;
  uint32_t subleaf;
  uint32_t in;  // 0 to 3, for eax, ebx, ecx and edx
  uint32_t mask;
};

struct PlaitCpuTarget {
  const struct PlaitCpuKernel* kernels;
  const char* constants;
  const struct PlaitCpuidBits* features;
  int32_t feature_count;
  uint32_t saved_registers;  // bits that the system must have set in XCR0
  int32_t* verdict;          // 0 until the CPU has been asked, and then one more than the status
};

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

// The exported function, with a word for each of its arguments.
int plait_call_on_cpu(const struct PlaitExport* function, const uint64_t* arguments);

#ifdef __cplusplus
}
#endif
