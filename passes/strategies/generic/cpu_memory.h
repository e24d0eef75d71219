// The part of a CPU's schedule that spares its memory: what is prefetched, and what is written past the
// cache.
#pragma once

#include "ir/target.h"
#include "passes/cost/estimates.h"
#include "passes/strategies/generic/loop_choices.h"

namespace plait::passes {

// The schedule already has its vectors, tasks and tiles. No result depends on what this adds.
void schedule_cpu_memory(LoopChoices& choices, const Nest& nest, const Estimates& estimates,
                         const ir::Target& target, ir::SizeOracle& sizes);

}  // namespace plait::passes
