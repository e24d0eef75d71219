// Carries error bounds through elementwise ops.
#pragma once

#include <span>

#include "ir/op.h"
#include "runtime/interpreter/estimate.h"

namespace plait::runtime::interpreter {

// Admits whatever a right implementation of the op gives for any values that the operands admit.
Estimate estimate_elementwise(ir::Op op, ir::DType result, std::span<const Estimate> operands);

}  // namespace plait::runtime::interpreter
