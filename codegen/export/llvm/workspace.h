// What an exported function keeps in its workspace, and how large that is.
#pragma once

#include <vector>

#include "codegen/export/llvm/launcher.h"

namespace plait::codegen::exporting {

// The next multiple of ir::kBufferAlignment.
llvm::Value* align_up(Routine& routine, llvm::Value* word);

// The bytes of a workspace's blocks in their order: the status, each temporary, and then the scratch memory
// of the launches. `evaluate` gives an expression's value, or a bound on it.
std::vector<llvm::Value*> workspace_blocks(Routine& routine, const Unit& unit, const Launcher& launcher,
                                           const Specialization& specialization,
                                           llvm::function_ref<llvm::Value*(const ir::Expr&)> evaluate);

// Both are size_t (const int64_t* sizes), and leave room to align. A sum that would overflow stays at its
// most, which no allocation can give.
//
// The bytes that a call with these valid sizes may touch, in place or not. Smaller sizes may touch more.
llvm::Function* define_workspace_use(const Unit& unit, const Launcher& launcher, llvm::Module& module);
// Enough for every valid call with sizes up to these, which may be any. It never falls as a size grows.
llvm::Function* define_workspace_bound(const Unit& unit, const Launcher& launcher, llvm::Module& module);

}  // namespace plait::codegen::exporting
