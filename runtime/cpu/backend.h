// Runs kernels on this machine's CPU.
#pragma once

#include <memory>
#include <string>

#include "runtime/backend.h"

namespace plait::runtime {

// Compiles for this machine if `processor` is empty, or else for the CPU that LLVM calls so. Throws
// std::invalid_argument if there is none, or if this machine cannot run its code.
const Backend& cpu_backend(const std::string& processor = {});

// For any description whose instructions this machine has. It must outlive every plan that is made for it.
std::unique_ptr<const Backend> make_cpu_backend(ir::Target target);

}  // namespace plait::runtime
