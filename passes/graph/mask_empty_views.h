// An empty view has no position at which its index must be in range. But simplifying may leave that index
// free of the empty axis, and a kernel then loads it outside that axis's loop. So such a view gets the
// condition that it is not empty, which changes no element.
#pragma once

#include "ir/algebra/size_oracle.h"
#include "ir/graph/graph.h"

namespace plait::passes {

ir::Graph mask_empty_views(ir::Graph graph, ir::SizeOracle& sizes);

}  // namespace plait::passes
