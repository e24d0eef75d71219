// Compiled kernels, shared by every plan of the process that has an equal kernel.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "ir/kernel.h"
#include "runtime/backend.h"

namespace plait::runtime {

// Those that the cache lacks are compiled side by side.
std::vector<std::shared_ptr<const CompiledKernel>> compile_kernels(std::span<const ir::Kernel> kernels,
                                                                   const Backend& backend);

}  // namespace plait::runtime
