// An export's counterpart of ir::DefaultFloatEnvironment. It calls no library.
#pragma once

#include "codegen/export/llvm/routine.h"
#include "ir/target.h"

namespace plait::codegen::exporting {

// The code that `action` writes runs with the default floating-point modes, and the thread's own are then
// restored. The control register is written only if they differ.
void with_default_float_environment(Routine& routine, const ir::Target& target,
                                    llvm::function_ref<void()> action);

}  // namespace plait::codegen::exporting
