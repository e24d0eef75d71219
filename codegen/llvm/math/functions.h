// The math functions that are inline code, for f32 and f64 on a target with fused multiply-add. Each reduces
// its argument to a small range, where a polynomial of coefficients.h serves.
// docs/figures.md has their errors.
#pragma once

#include "codegen/llvm/math/value.h"

namespace plait::codegen::math {

// exponential.cc
Value exp(Value x);
Value exp2(Value x);
Value expm1(Value x);
Value sinh(Value x);
Value cosh(Value x);
Value tanh(Value x);
Value erf(Value x);
Value erfc(Value x);

// gamma.cc
Value lgamma(Value x);
Value digamma(Value x);

// logarithm.cc
Value log(Value x);
Value log2(Value x);
Value log10(Value x);
Value log1p(Value x);
Value asinh(Value x);
Value acosh(Value x);
Value atanh(Value x);
Value erfinv(Value x);

// power.cc
Value rsqrt(Value x);
Value pow(Value x, Value y);
Value hypot(Value x, Value y);

// trigonometric.cc
Value sin(Value x);
Value cos(Value x);
Value tan(Value x);
Value asin(Value x);
Value acos(Value x);
Value atan(Value x);
Value atan2(Value y, Value x);

}  // namespace plait::codegen::math
