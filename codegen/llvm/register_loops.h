// Gives the loops that need nearly every vector register a function of their own.
//
// LLVM's allocator places values that live through such a loop before those of the loop itself, and may then
// spill its sums on every step. A call keeps nothing in a vector register.
#pragma once

#include <llvm/IR/BasicBlock.h>

#include "ir/kernel/kernel.h"
#include "ir/target.h"

namespace plait::codegen {

// Whether a loop directly inside this one carries more than half of the registers, and has no loop in it.
bool surrounds_register_loop(const ir::Loop& loop, const ir::Kernel& kernel, const ir::Target& target);

// Replaces the blocks between these two by a call.
void outline_between(llvm::BasicBlock* before, llvm::BasicBlock* after);

}  // namespace plait::codegen
