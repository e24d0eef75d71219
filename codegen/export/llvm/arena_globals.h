// Writes an arena's structs as the data of a module. Every target has the byte order and the sizes of types
// that this machine has.
#pragma once

#include <string>

#include <llvm/ADT/STLFunctionalExtras.h>
#include <llvm/IR/Module.h>

#include "codegen/tables/arena.h"

namespace plait::codegen::exporting {

// Adds a private global for the first block, which it returns, and for each that this leads to. Only one
// pointer leads to a block of state. `symbol` resolves the arena's symbols.
llvm::Constant* emit_arena(const Arena& arena, llvm::Module& module,
                           llvm::function_ref<llvm::Constant*(const std::string&)> symbol);

}  // namespace plait::codegen::exporting
