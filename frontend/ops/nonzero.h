// For the ops that are made of nonzero.
#pragma once

#include <plait/tensor.h>

#include "frontend/errors.h"

namespace plait::detail {

// As nonzero, for an x that has axes. If x is traced, the call's op names the extent of the results.
Tensors positions_of_nonzero(const Call& call, const Tensor& x);

}  // namespace plait::detail
