// Lowering: writes out any schedule as a kernel, for a CPU or a GPU.
#pragma once

#include "ir/algebra/size_oracle.h"
#include "ir/nest/schedule.h"
#include "ir/plan/plan.h"
#include "ir/target.h"
#include "passes/vocabulary.h"

namespace plait::passes {

// A kernel, and which of the nest's memories and scalars its arguments are.
struct LoweredNest {
  ir::Kernel kernel;
  std::vector<int> memories;
  std::vector<int> scalars;
  Expr tasks;
};

// The kernel still speaks of the plan's sizes; see number_sizes.
LoweredNest lower(const ir::Schedule& schedule, const ir::Target& target, ir::SizeOracle& sizes);

}  // namespace plait::passes
