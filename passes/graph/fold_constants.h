// Computes exactly rounded ops on constants, and drops the casts and selects that choose nothing. Integer
// division by a power of two becomes a shift or a mask.
#pragma once

#include "ir/graph/graph.h"

namespace plait::passes {

ir::Graph fold_constants(ir::Graph graph);

}  // namespace plait::passes
