// Schedules a nest that scatters. Values that may meet in one element are written by one thread, in their
// order, so the result does not depend on the threads.
#pragma once

#include "ir/algebra/size_oracle.h"
#include "ir/target.h"
#include "passes/schedule/schedule.h"

namespace plait::passes {

bool is_scatter(const Nest& nest);

// On a GPU it may add a loop to the nest.
Schedule schedule_scatter(Nest& nest, const ir::Target& target, ir::SizeOracle& sizes);

}  // namespace plait::passes
