// Lets one temporary buffer hold several values in turn, where their lifetimes do not meet.
#pragma once

#include "ir/plan/plan.h"

namespace plait::passes {

ir::Plan reuse_buffers(ir::Plan plan);

}  // namespace plait::passes
