// Lays out in panels, before a loop, each matrix that the loop only multiplies by. Its products then need not
// copy the matrix in every iteration. It is for a CPU, and changes no bit.
#pragma once

#include "ir/graph/graph.h"

namespace plait::passes {

ir::Graph pack_loop_weights(ir::Graph graph);

}  // namespace plait::passes
