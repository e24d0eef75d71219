// Searches for a function's worst error.
#pragma once

#include <cstdint>

#include "tools/accuracy/functions.h"
#include "tools/accuracy/worst_error.h"

namespace accuracy {

// A unary function, on every `stride`-th f32 of each sign.
WorstError sweep_f32(const Function& function, uint32_t stride);

// On random arguments, the same in every run. Float is float or double.
template <class Float>
WorstError sample(const Function& function, int64_t count);

}  // namespace accuracy
