// Lowering: writes out a nest under a schedule as a kernel, each value in the outermost loop that it needs.
#pragma once

#include "ir/plan/plan.h"
#include "passes/schedule/schedule.h"

namespace plait::passes {

// A kernel, and which of the nest's memories and scalars its arguments are.
struct LoweredNest {
  ir::Kernel kernel;
  std::vector<int> memories;
  std::vector<int> scalars;
  Expr tasks;
};

// The kernel still speaks of the plan's sizes; see number_sizes.
LoweredNest lower(const Nest& nest, const Schedule& schedule);

}  // namespace plait::passes
