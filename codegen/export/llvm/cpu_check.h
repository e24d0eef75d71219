// The test, at run time, of whether a CPU can run an export's kernels.
#pragma once

#include "codegen/export/llvm/routine.h"
#include "ir/target.h"

namespace plait::codegen::exporting {

// Lets a function of a kernel use the target's instructions, as far as the check covers them.
void set_instruction_set(llvm::Function& function, const ir::Target& target);

// Returns Status::wrong_target from the routine unless the CPU and the system support those instructions.
// Only the first call asks the CPU, which takes a virtual machine tens of microseconds.
void emit_cpu_check(Routine& routine, const Unit& unit);

}  // namespace plait::codegen::exporting
