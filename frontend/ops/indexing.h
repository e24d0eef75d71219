// NumPy's indexing.
#pragma once

#include <span>

#include <plait/tensor.h>

#include "frontend/errors.h"

namespace plait::detail {

bool has_tensors(std::span<const Index> indices);

// x[indices] = value. Throws if x holds nothing.
void set_indexed(const Call& call, Tensor& x, std::span<const Index> indices, const Operand& value);

}  // namespace plait::detail
