// What a kernel is. Fusion decides it once, and it chooses the strategies that may plan the kernel.
#pragma once

#include <cstdint>

namespace plait::passes {

enum class KernelKind : uint8_t {
  pointwise,  // it has no reduction loop
  product,    // its one reduction loop is a dot
  attention,  // its reduction loops are one that takes in scores, and the dots behind those
  reduction,  // it has any other reduction loops
  scatter,    // it has no loops but those of its values, and stores nothing else
  // The nest of these two computes their operand, and has no reduction loop.
  scan,
  sort,
  fourier,  // its nest computes a transform's operand, and its epilogue: see fusion/hosted_transform.h
};

}  // namespace plait::passes
