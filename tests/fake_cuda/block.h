// Runs one block of GPU threads on the calling thread, a fiber each. Only one block may run at a time.
#pragma once

#include <functional>

#include "tests/fake_cuda/hooks.h"

namespace plait::fake_cuda {

// A warp runs as far as the next barrier before another starts, and `backwards` turns their order round, so a
// missing barrier gives a wrong result. Threads that disagree about a barrier or an instruction of their
// warp are a fault.
void run_block(Hooks& hooks, Position shape, unsigned shared_bytes, bool backwards,
               const std::function<void()>& thread);

}  // namespace plait::fake_cuda
