// The memory that a nest touches.
#pragma once

#include "ir/nest/schedule.h"
#include "passes/vocabulary.h"

namespace plait::passes {

// Each is the sum over the nest's memories of their distinct elements, or of an upper bound where accesses
// overlap and leave gaps too. Neither asks anything about sizes, so neither adds a guard.
Expr bytes_read(const Nest& nest);
Expr bytes_written(const Nest& nest);

// The same for its nest, or for all the stages of a pipeline. Scratch memory does not count.
Expr bytes_read(const ir::Schedule& schedule);
Expr bytes_written(const ir::Schedule& schedule);

}  // namespace plait::passes
