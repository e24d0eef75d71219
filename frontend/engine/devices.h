// Maps a public Device to the runtime's backend and queue.
#pragma once

#include <plait/dtype.h>

#include "frontend/errors.h"
#include "runtime/backend.h"
#include "runtime/cuda/queue.h"

namespace plait::detail {

// Throws the runtime's exceptions.
const runtime::Backend& backend_of(Device device);

// Throws DeviceError unless the device is a GPU that can be used.
runtime::cuda::Queue& queue_of(const Call& call, Device device);

inline Device device_of(const runtime::Buffer& buffer) {
  const std::optional<int> gpu = buffer.gpu();
  return gpu ? Device{Device::Kind::cuda, *gpu} : cpu;
}

}  // namespace plait::detail
