// Scatters whose result does not depend on the order of the values, by atomics: sums of integers, and
// extremes.
#pragma once

#include "passes/strategies/scatter/gpu/scatter_nest.h"

namespace plait::passes {

bool has_atomics(const ScatterNest& scatter);

// If many values go to few elements, each block first combines its share in shared memory.
void add_atomic_scatter(NestPlan& plan, const ScatterNest& scatter, const Request& request);

}  // namespace plait::passes
