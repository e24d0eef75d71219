// Where a kernel's local memories lie in the scratch memory of a call.
#pragma once

#include <cstddef>
#include <vector>

#include "ir/kernel/kernel.h"

namespace plait::codegen {

// The byte offset of each local memory in order, and then that of their end.
std::vector<size_t> scratch_offsets(const ir::Kernel& kernel);

}  // namespace plait::codegen
