// Composes each chain of views into one simplified index map, and drops the views that change nothing.
#pragma once

#include "ir/algebra/size_oracle.h"
#include "ir/graph/graph.h"

namespace plait::passes {

// Past this, an index costs more than storing what it reads, and composing on could grow it exponentially.
inline constexpr int kMaxIndexComplexity = 48;

ir::Graph fold_views(ir::Graph graph, ir::SizeOracle& sizes);

}  // namespace plait::passes
