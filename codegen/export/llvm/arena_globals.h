// Writes an arena's structs as the data of a module. Every target has the byte order and the sizes of types
// that this machine has.
#pragma once

#include <span>
#include <string>
#include <vector>

#include <llvm/ADT/STLFunctionalExtras.h>
#include <llvm/IR/Module.h>

#include "codegen/tables/arena.h"

namespace plait::codegen::exporting {

// Adds a private global for each of the blocks that start at `roots`, which it returns, and for each that
// these lead to. `symbol` resolves the arena's symbols.
std::vector<llvm::Constant*> emit_arena(const Arena& arena, std::span<const void* const> roots,
                                        llvm::Module& module,
                                        llvm::function_ref<llvm::Constant*(const std::string&)> symbol);

}  // namespace plait::codegen::exporting
