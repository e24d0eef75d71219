// Compiled kernels, shared by every plan of the process that has an equal kernel.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "ir/kernel/kernel.h"
#include "runtime/backend.h"

namespace plait::runtime {

struct LoadedKernels {
  std::vector<std::shared_ptr<const CompiledKernel>> code;
  size_t compiled_count = 0;  // How many were in no cache, and had to be compiled.
};

// Returns the code of each kernel. Those that are not in memory are read from disk or compiled, in parallel.
// The code is null at the `skipped` positions.
LoadedKernels compile_kernels(std::span<const ir::Kernel> kernels, const Backend& backend,
                              std::span<const int> skipped = {});

// Returns the previous limit. An evicted kernel is unloaded once no plan has it.
size_t set_kernel_cache_limit(size_t kernels);

}  // namespace plait::runtime
