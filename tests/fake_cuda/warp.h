// The instructions that a warp's threads execute together.
#pragma once

#include <span>

#include "tests/fake_cuda/hooks.h"
#include "tests/fake_cuda/shared_memory.h"

namespace plait::fake_cuda {

// There is a call for each thread of the warp, and each gets its result.
void execute_in_warp(std::span<WarpCall* const> calls, unsigned warp, SharedMemory& shared);

}  // namespace plait::fake_cuda
