// Gives tasks to a scatter_add of many values into few elements, such as a histogram: each chunk of the
// values is added into a table of its own, and a reduction adds the tables up.
#pragma once

#include "ir/algebra/size_oracle.h"
#include "ir/graph/graph.h"
#include "ir/target.h"

namespace plait::passes {

ir::Graph split_scatters(ir::Graph graph, const ir::Target& target, ir::SizeOracle& sizes);

}  // namespace plait::passes
