// What CUDA this machine has. Nothing is loaded until it is asked for, and no device is opened until it is
// used.
#pragma once

#include <string>

#include "codegen/cuda/nvrtc.h"
#include "runtime/cuda/backend.h"

namespace plait::runtime {

// 0 if the driver or NVRTC is missing, and in a child that was forked after CUDA had started.
int cuda_device_count();

// Throws DeviceFailure, which says what is missing.
CudaBackend& cuda_backend(int index);

// For code that is only shown or exported, so it needs no driver. Throws DeviceFailure.
const codegen::Nvrtc& newest_nvrtc();

// Adds a folder of Python packages to those in which NVRTC and cuBLASLt are looked for.
void add_python_packages(std::string folder);

// On every device that has been opened.
void release_pooled_device_memory();

}  // namespace plait::runtime
