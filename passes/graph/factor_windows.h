// A window over a stored tensor arrives as an input whose strides overlap. This makes it a view of an input
// that has each element once, so that later passes can tell that its taps are neighbours.
#pragma once

#include "ir/graph/graph.h"

namespace plait::passes {

ir::Graph factor_windows(ir::Graph graph);

}  // namespace plait::passes
