// NumPy's basic indexing.
#pragma once

#include <span>

#include <plait/tensor.h>

#include "frontend/errors.h"
#include "frontend/ops/view_builder.h"

namespace plait::detail {

// The elements of x that the indices select. Throws if x holds nothing.
ViewBuilder select(const Call& call, const Tensor& x, std::span<const Index> indices);

}  // namespace plait::detail
