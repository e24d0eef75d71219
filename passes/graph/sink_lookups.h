// A gather or a search reads its source from memory. This spares the copy where it can: views of the source
// go into the index, and a gather of a short formula becomes the formula of gathers.
#pragma once

#include "ir/algebra/size_oracle.h"
#include "ir/graph/graph.h"

namespace plait::passes {

ir::Graph sink_lookups(ir::Graph graph, ir::SizeOracle& sizes);

}  // namespace plait::passes
