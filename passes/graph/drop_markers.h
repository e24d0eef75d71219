// Removes the identities that only keep values apart.
#pragma once

#include "ir/graph/graph.h"

namespace plait::passes {

// Replaces each node of the op, which is Op::barrier or Op::stop_gradient, by its operand.
ir::Graph drop_markers(ir::Graph graph, ir::Op marker);

}  // namespace plait::passes
