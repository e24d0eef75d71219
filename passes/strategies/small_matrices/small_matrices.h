// A routine on a batch of small matrices as one kernel, with a matrix in each lane or GPU thread.
#pragma once

#include <optional>

#include "passes/strategies/linalg/linalg.h"

namespace plait::passes {

// Nothing, if the matrices are too large or the routine has no kernel.
std::optional<LinalgLaunch> plan_small_matrices(const LinalgProblem& problem, const ir::Target& target,
                                                ir::SizeOracle& sizes);

}  // namespace plait::passes
