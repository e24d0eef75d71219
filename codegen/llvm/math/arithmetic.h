// The exact ops that take more than an instruction. Each means what its ir::Op does, whatever a lane holds.
#pragma once

#include "codegen/llvm/math/value.h"

namespace plait::codegen::math {

Value maximum(Value a, Value b);
Value minimum(Value a, Value b);

// On integers.
Value shift_left(Value x, Value count);
Value shift_right(Value x, Value count);
Value integer_pow(Value base, Value exponent);

// On floats, with or without an instruction for it.
Value exact_fma(Value a, Value b, Value c);

}  // namespace plait::codegen::math
