// Writes a plan as the table of steps that the runner runs.
#pragma once

#include "codegen/tables/arena.h"
#include "ir/plan/plan.h"
#include "runner/steps.h"

namespace plait::codegen {

// The table lies in the arena. The plan need not have its kernels.
void write_step_table(const ir::Plan& plan, PlaitPlan& table, Arena& arena);

}  // namespace plait::codegen
