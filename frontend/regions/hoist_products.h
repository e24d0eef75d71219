// Takes products of slices, such as x[t] @ w, out of a loop. One product for all the steps reads the weights
// once, where a product for each step reads all of them for a few rows.
#pragma once

#include "frontend/errors.h"
#include "frontend/tracing.h"

namespace plait::detail {

// The trace is the current one, and is of a loop that has a count. Returns results of the same values, which
// take each such product from one that depends on neither the state nor the counter.
Tensors hoist_products(const Call& call, const Trace& trace, const Tensors& state, Tensors results);

}  // namespace plait::detail
