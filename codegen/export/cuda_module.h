// The device's side of a function that is exported for CUDA.
#pragma once

#include <string>
#include <string_view>

#include "codegen/export/library.h"

namespace plait::codegen::exporting {

// CUDA C++ that includes nothing, with every kernel of one target and the constants. The constants are part
// of the module, so the driver brings them to each context, and a launcher never allocates or uploads.
std::string to_cuda_module(const Library& library, int target);

// Whether some release wrote the text for a function of that name.
bool is_cuda_module_of(std::string_view text, const std::string& name);

}  // namespace plait::codegen::exporting
