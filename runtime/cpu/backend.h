// Runs kernels on this machine's CPU.
#pragma once

#include <string>

#include "runtime/backend.h"

namespace plait::runtime {

// Compiles for this machine if `processor` is empty, or else for the CPU that LLVM calls so. Throws
// std::invalid_argument if there is none, or if this machine cannot run its code.
const Backend& cpu_backend(const std::string& processor = {});

}  // namespace plait::runtime
