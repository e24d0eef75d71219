// The runtime's side of a public Device.
#pragma once

#include <plait/dtype.h>

#include "runtime/backend.h"

namespace plait::detail {

// Throws the runtime's exceptions.
const runtime::Backend& backend_of(Device device);

inline Device device_of(const runtime::Buffer& buffer) {
  const std::optional<int> gpu = buffer.gpu();
  return gpu ? Device{Device::Kind::cuda, *gpu} : cpu;
}

}  // namespace plait::detail
