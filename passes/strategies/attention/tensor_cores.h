// Attention on a GPU's tensor cores. Each warp has queries of its own, so the scores, the softmax and the
// weights stay in its registers. The block stages its queries once, and the next keys and values while it
// uses these.
#pragma once

#include "passes/strategies/attention/attention.h"

namespace plait::passes {

// `attention` was found in the nest. Adds nothing, and gives false, if tensor cores cannot take it.
bool add_tensor_core_attention(NestPlan& plan, const Nest& nest, const Attention& attention,
                               const Request& request);

}  // namespace plait::passes
