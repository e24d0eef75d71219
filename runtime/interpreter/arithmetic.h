// What each elementwise op gives for exact operands.
#pragma once

#include <span>

#include "ir/literal.h"
#include "ir/op.h"

namespace plait::runtime::interpreter {

// Correctly rounded for an exact op. A half type is computed in f32 and then rounded.
ir::Literal compute(ir::Op op, ir::DType result, std::span<const ir::Literal> operands);

// An approximate op by libm, in a type wider than `dtype`. A unary op ignores `y`.
long double compute_wide(ir::Op op, ir::DType dtype, double x, double y);

// The nearest value of a float dtype.
double round_to(ir::DType dtype, long double value);

// The dtype that floats of this one are computed in.
constexpr ir::DType compute_type(ir::DType dtype) {
  return ir::is_narrow_float(dtype) ? ir::DType::f32 : dtype;
}

constexpr bool is_approximate(ir::Op op, ir::DType dtype) {
  return ir::is_float(dtype) && ir::info(op).rounding == ir::Rounding::approximate;
}

}  // namespace plait::runtime::interpreter
