// Lets one temporary buffer hold several values in turn, where their lifetimes do not meet.
#pragma once

#include "ir/plan/plan.h"

namespace plait::passes {

// The plan has its steps. Temporaries that no step uses are dropped.
//
// A temporary may keep its contents from one iteration of a loop to the next, and so shares with nothing
// inside that loop, unless only the loop's body uses it, and the first use is a step of that very body which
// writes it at an offset that mentions no local size.
ir::Plan reuse_buffers(ir::Plan plan);

}  // namespace plait::passes
