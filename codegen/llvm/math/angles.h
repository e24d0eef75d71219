// Takes whole quarter turns out of an angle.
#pragma once

#include "codegen/llvm/math/value.h"

namespace plait::codegen::math {

struct ReducedAngle {
  Value quarters;  // an integer as wide as the angle, right in its low two bits
  Value rest;      // in radians, and little more than pi / 4 in magnitude
};

// Whether only reduce_huge_angle serves.
Value is_huge_angle(Value x);

// Cody and Waite's way: subtracts a multiple of pi / 2 in three parts.
ReducedAngle reduce_angle(Value x);

// Payne and Hanek's way: multiplies by only those bits of 1 / (2 pi) that give no whole turns. The rest of an
// infinity is NaN, and that of an angle that is not huge may be anything.
ReducedAngle reduce_huge_angle(Value x);

}  // namespace plait::codegen::math
