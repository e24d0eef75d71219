// The routines that refuse an exported function's bad arguments. Each returns a Status.
#pragma once

#include "codegen/export/llvm/routine.h"
#include "codegen/export/unit.h"

namespace plait::codegen::exporting {

// int check_sizes(const int64_t* sizes). It accepts the sizes that a Function does.
llvm::Function* define_size_check(const Unit& unit, llvm::Module& module);

// int check_pointers(const uint64_t* addresses, const uint64_t* bytes), each with a word for every parameter,
// then for every result, and then for the workspace.
llvm::Function* define_pointer_check(const Unit& unit, llvm::Module& module);

}  // namespace plait::codegen::exporting
