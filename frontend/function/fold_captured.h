// Constant folding for a trace: which of the pending work on captured tensors is done once, and not by each
// call.
//
// Folding everything would turn a narrow weight into the f32 values that a product converts it to. So the
// values to materialize are a minimum cut, by bytes, between the captured data and the traced ops. One op at
// a time could not be judged: each half of an unpacked int4 weight is no larger than the packed bytes, but
// together they are. Of cuts with equal bytes, the one that leaves the least work is taken.
#pragma once

#include <span>

#include "frontend/engine/node.h"

namespace plait::detail {

// Materializes the chosen nodes, so that a walk from the roots finds them as inputs.
void fold_captured(std::span<Node* const> roots);

}  // namespace plait::detail
