// An update of most of a tensor, such as u[1:-1] = stencil(u), becomes a choice between the value and the
// base at each position. That is one pass into new memory. As an update it would be two: one that stores the
// value, since it reads what it is about to overwrite, and one that copies it into place.
#pragma once

#include "ir/algebra/size_oracle.h"
#include "ir/graph/graph.h"

namespace plait::passes {

ir::Graph blend_large_updates(ir::Graph graph, ir::SizeOracle& sizes);

}  // namespace plait::passes
