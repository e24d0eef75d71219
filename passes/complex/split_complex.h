#pragma once

#include "ir/graph/graph.h"

namespace plait::passes {

// Rewrites complex numbers as real ones, in regions too, so that nothing later needs to know of them.
// Arithmetic works on two nodes, the real and the imaginary part. What lies in memory, such as an input, an
// output, an update or a loop's state, gets a last axis of 2 for those, and so keeps its bytes.
ir::Graph split_complex(ir::Graph graph);

}  // namespace plait::passes
