// The two functions of an export's header: they check a call, choose its plan and run that.
#pragma once

#include "codegen/export/llvm/launcher.h"
#include "codegen/export/unit.h"

namespace plait::codegen::exporting {

void emit_dispatcher(const Unit& unit, const Launcher& launcher, llvm::Module& module);

}  // namespace plait::codegen::exporting
