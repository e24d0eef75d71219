// Op::floor_div and Op::mod, on integers and on floats, whatever a lane holds.
#pragma once

#include "codegen/llvm/math/value.h"

namespace plait::codegen::math {

Value floor_div(Value a, Value b);
Value mod(Value a, Value b);

}  // namespace plait::codegen::math
