// Computes exactly rounded ops on constants, and drops the casts and selects that choose nothing.
#pragma once

#include "ir/graph.h"

namespace plait::passes {

ir::Graph fold_constants(ir::Graph graph);

}  // namespace plait::passes
