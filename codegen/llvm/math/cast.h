// Op::cast, inline on every target: no conversion calls the compiler's runtime library.
#pragma once

#include "codegen/llvm/math/value.h"

namespace plait::codegen::math {

// Agrees with ir::Literal::cast, NaN payloads aside.
Value cast(Value x, DType to);

// Turns a float that was rounded to nearest into the one rounded to odd, which a second rounding to a
// narrower type takes to where the exact number would have gone. The booleans compare it with that number.
Value to_odd(Value nearest, Value is_inexact, Value is_further_from_zero);

}  // namespace plait::codegen::math
