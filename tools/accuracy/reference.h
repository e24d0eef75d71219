// A unary function of many f32 values in double precision, fast enough to cover all of them.
#pragma once

#include <span>

#include "tools/accuracy/functions.h"

namespace accuracy {

// The inputs have one sign and grow in magnitude. The results are within a few ULP of a double.
void compute_reference(const Function& function, std::span<const float> inputs, std::span<double> results);

}  // namespace accuracy
