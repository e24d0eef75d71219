// Lets a GPU combine booleans and narrow integers with its atomics, which take at least 32 bits: the scatter
// is made in i32, between two casts. That passes over the whole base, so it is only for a base that is not
// much larger than the values.
#pragma once

#include "ir/algebra/size_oracle.h"
#include "ir/graph/graph.h"

namespace plait::passes {

ir::Graph widen_scatters(ir::Graph graph, ir::SizeOracle& sizes);

}  // namespace plait::passes
