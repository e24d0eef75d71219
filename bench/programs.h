// Whole programs: solvers, simulations, images, signals and statistics. program_comparison/ makes their
// inputs, and has the same programs for JAX and NumPy.
#pragma once

#include <string_view>
#include <vector>

#include "bench/workloads.h"

namespace plait::bench {

// Each program has a second form, whose name ends in this, with a plain C++ loop for each fori_loop. Those of
// tiny steps have none: they are traced at their first call, since recording would outlast their work.
inline constexpr std::string_view kPlainSuffix = "/plain";

const std::vector<Workload>& whole_programs();

}  // namespace plait::bench
