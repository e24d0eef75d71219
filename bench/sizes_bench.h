#pragma once

#include <benchmark/benchmark.h>

#include "bench/workloads.h"

namespace plait::bench {

// Times the workload's plan for its own extents and a plan with size parameters, by turns on the same memory.
void compare_size_forms(benchmark::State& state, const Workload& workload);

}  // namespace plait::bench
