// The process's worker threads. They start when first needed, and sleep when idle.
#pragma once

#include <cstdint>

#include <absl/functional/function_ref.h>

namespace plait::runtime {

// Runs the tasks [first, end), and does not throw. No two threads have the same worker number at once.
using TaskRunner = absl::FunctionRef<void(int64_t first, int64_t end, int worker)>;

// Runs each of the tasks [0, count) once, on the calling thread and up to `threads` - 1 others. Worker
// numbers are below `threads`. If the pool is busy with another caller, this one runs all its tasks itself.
void parallel_for(int64_t count, int threads, TaskRunner run);

// How many CPUs the process may run on, or its quota if that is less.
int available_cpus();

}  // namespace plait::runtime
