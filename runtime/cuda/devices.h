// What CUDA this machine has. Nothing is loaded until it is asked for, and no device is opened until it is
// used.
#pragma once

#include <string>

#include "codegen/cuda/nvrtc.h"
#include "runtime/cuda/backend.h"

namespace plait::runtime {

// False if the driver is missing, if no NVRTC serves the device, and in a child that was forked after CUDA
// had started.
bool can_use_cuda_device(int index);
// Of those before the first that cannot be used.
int cuda_device_count();

// Throws DeviceFailure, which says what is missing.
CudaBackend& cuda_backend(int index);

// For code that is only shown or exported, so it needs no driver: the newest release that has not dropped the
// architecture. If all have, it is the newest, which refuses to compile for it. Throws DeviceFailure.
const codegen::Nvrtc& nvrtc_for(int architecture);

// Adds a folder of Python packages to those in which NVRTC and cuBLASLt are looked for.
void add_python_packages(std::string folder);

// On every device that has been opened.
void release_pooled_device_memory();

}  // namespace plait::runtime
