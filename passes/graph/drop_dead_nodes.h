// Dead code elimination: keeps the nodes that an output depends on.
#pragma once

#include "ir/graph/graph.h"

namespace plait::passes {

ir::Graph drop_dead_nodes(ir::Graph graph);

}  // namespace plait::passes
