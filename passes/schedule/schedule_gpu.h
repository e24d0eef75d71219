// Schedules a nest for a grid of blocks, so that adjacent threads touch adjacent memory.
#pragma once

#include "ir/algebra/size_oracle.h"
#include "ir/target.h"
#include "passes/schedule/schedule.h"

namespace plait::passes {

Schedule schedule_for_gpu(const Nest& nest, const ir::Target& target, ir::SizeOracle& sizes);

}  // namespace plait::passes
