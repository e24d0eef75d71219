// The types and device functions that generated CUDA source may use. NVRTC has no headers to give them.
#pragma once

#include <string>

namespace plait::codegen::cuda {

// The definitions of all that `code` names, and of nothing else. They expect a type called Index.
std::string helpers_for(const std::string& code);

// Those of u8 to f64. A half type is its bits.
std::string type_definitions();

}  // namespace plait::codegen::cuda
