// Records a Function's graph as pending nodes, as if its body had been run on the arguments. That is how it
// is called inside a trace, a loop or a map, and how it is differentiated.
#pragma once

#include <span>

#include <plait/function.h>

#include "frontend/function/state.h"

namespace plait::detail {

// Whether a call with these cannot simply be computed now.
bool must_be_inlined(std::span<const Tensor> arguments);

// The function's requirements become the caller's. Each new node has the source line of the one it is made
// from.
Tensors inline_call(const Call& call, const FunctionState& function, std::span<const Tensor> arguments,
                    const NamedExtents& given);

}  // namespace plait::detail
