// Conditions for AVX2, whose comparisons give a mask as wide as their operands. Left to itself, LLVM packs
// the masks of several registers into bytes to combine them, and then unpacks the result.
#pragma once

#include "codegen/llvm/math/value.h"

namespace plait::codegen::math {

// The same condition, for a select between values of that dtype.
llvm::Value* condition_for(const Value& condition, DType selected);

// A scalar: whether it holds in any lane.
llvm::Value* any_lane(const Value& condition);

}  // namespace plait::codegen::math
