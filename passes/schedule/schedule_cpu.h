// Schedules a nest for vector units, caches and a pool of threads.
#pragma once

#include "ir/algebra/size_oracle.h"
#include "ir/target.h"
#include "passes/schedule/schedule.h"

namespace plait::passes {

Schedule schedule_for_cpu(const Nest& nest, const ir::Target& target, ir::SizeOracle& sizes);

}  // namespace plait::passes
