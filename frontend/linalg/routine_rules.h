// The gradients of the routines of linalg. Each is written in ops that have rules themselves, and is linear
// in its cotangents, so forward mode transposes it.
#pragma once

#include "frontend/gradients/backward.h"
#include "ir/linalg.h"

namespace plait::detail {

// The entry has the node's operands and its results.
void routine_rule(Backward& backward, const ir::Linalg& linalg);

}  // namespace plait::detail
