// Gives a CPU's tasks to a scatter that combines many values into few elements, such as a histogram: each
// chunk of the values goes into a table of its own, and a reduction merges the tables.
#pragma once

#include "ir/algebra/size_oracle.h"
#include "ir/graph/graph.h"

namespace plait::passes {

ir::Graph split_scatters(ir::Graph graph, ir::SizeOracle& sizes);

}  // namespace plait::passes
