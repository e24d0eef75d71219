// Kernel to CUDA C++ that includes nothing.
#pragma once

#include <string>

#include "ir/kernel/kernel.h"

namespace plait::codegen {

// The thread block that the kernel must be launched with. Any number of blocks will do.
struct BlockShape {
  int lanes = 1;  // x
  int rows = 1;   // y
  // It is dynamic. Above ir::kMaxSharedBytes, the driver must first be told to allow the kernel so much.
  int shared_bytes = 0;
};
BlockShape block_shape(const ir::Kernel& kernel);

// Defines one extern "C" kernel. Each parameter can be read from the low bytes of the word that ir::Kernel
// describes. The sources of kernels with different names may be joined.
std::string to_cuda_source(const ir::Kernel& kernel, const std::string& name);

}  // namespace plait::codegen
