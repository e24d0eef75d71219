// Queues an export's kernels through the CUDA driver, which it opens at the first call. It uses the driver's
// libraries and not its modules, because a library serves every context.
#pragma once

#include <stdint.h>

#include "runner/export/export.h"

#ifdef __cplusplus
extern "C" {
#endif

struct PlaitGpuKernel {
  const char* name;
  uint32_t lanes;  // these two are the shape of a block
  uint32_t rows;
  uint32_t shared_bytes;
};

// PTX runs on any later device, and a cubin only on those of its own generation.
struct PlaitGpuImage {
  const char* bytes;
  int32_t architecture;  // 90 is sm_90
  int32_t is_cubin;
  int32_t target;  // the variant of each entry point whose kernels it has
  // For each of the library's kernels, a bit for each device on which it is allowed its shared memory.
  uint64_t* devices_with_allowance;
  // These are null until they are first needed.
  void** library;
  void** kernels;  // for each of the library's
};

// Later devices have no weights, and no handle of cuBLASLt.
enum { kPlaitMaxDevices = 64 };

struct PlaitGpuLibrary {
  const struct PlaitGpuKernel* kernels;  // of all entry points
  const struct PlaitGpuImage* images;    // A device takes the first that it can run.
  const char* constants_name;            // of a global in each image, or null
  // Instead, if there is a file.
  const struct PlaitWeightsFile* weights_file;
  struct PlaitOpenWeights* open_weights;  // for each device
  int32_t image_count;
  int32_t oldest_toolkit;  // these two are the major versions of cuBLASLt to look for
  int32_t newest_toolkit;
};

// The start of the context of a run on a GPU.
struct PlaitGpuCall {
  struct PlaitCall call;
  int device;  // of the current context
};

// The functions of the header, with a word for each of their arguments.
int plait_call_on_gpu(const struct PlaitEntryPoint* entry, const uint64_t* arguments);
int plait_check_indices_on_gpu(const struct PlaitEntryPoint* entry, const uint64_t* arguments);
int plait_open_weights_on_gpu(const struct PlaitGpuLibrary* library, const uint64_t* arguments);
int plait_use_weights_on_gpu(const struct PlaitGpuLibrary* library, const uint64_t* arguments);
int plait_close_weights_on_gpu(const struct PlaitGpuLibrary* library, const uint64_t* arguments);

// A PlaitRoutine, whose description is a PlaitMatmul.
int plait_call_cublas_lt(const struct PlaitRun* run, const void* description);

#ifdef __cplusplus
}
#endif
