// CUDA functions for the instructions that C++ has no operator for: atomics, asynchronous copies, and those
// of tensor cores.
#pragma once

#include <string>
#include <vector>

namespace plait::codegen::cuda {

struct Helper {
  std::string name;
  std::string source;
};

// Each may use those before it, and `bit_cast`.
std::vector<Helper> instruction_helpers();

}  // namespace plait::codegen::cuda
