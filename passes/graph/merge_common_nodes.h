// Common subexpression elimination: keeps the first of each set of equal nodes.
#pragma once

#include "ir/graph/graph.h"

namespace plait::passes {

ir::Graph merge_common_nodes(ir::Graph graph);

}  // namespace plait::passes
