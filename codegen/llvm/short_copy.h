// A copy of a few bytes, for the partial vectors of a target that has no masked access for their elements.
#pragma once

#include <llvm/IR/IRBuilder.h>

namespace plait::codegen {

// Adds a function (to, from, i64 bytes) beside the kernel, which copies nothing unless the count is positive.
// Unlike memcpy it leaves the vector registers alone, so its caller spills nothing.
llvm::Function* define_short_copy(llvm::Function& kernel);

}  // namespace plait::codegen
