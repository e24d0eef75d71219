// Temporary memory that is zero at the start of every run, for counters, flags and atomics.
#pragma once

#include <string>

#include "passes/strategies/strategy.h"

namespace plait::passes {

// Gives the plan one more memory and a launch that clears it, for this reason. Returns the memory's number.
int add_zeroed_memory(NestPlan& plan, DType dtype, const Expr& elements, const Request& request,
                      std::string reason);

}  // namespace plait::passes
