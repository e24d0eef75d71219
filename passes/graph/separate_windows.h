// A sum, a maximum or a minimum over large windows that overlap, as in a pool with a small stride, repeats
// most of its work. This computes it one axis at a time, and along each from runs of 4, 16, 64 ... elements
// that the windows share. The work for each result then grows with the logarithm of the window's sides.
#pragma once

#include "ir/algebra/size_oracle.h"
#include "ir/graph/graph.h"
#include "ir/target.h"

namespace plait::passes {

// It changes the order of a sum.
ir::Graph separate_windows(ir::Graph graph, const ir::Target& target, ir::SizeOracle& sizes);

}  // namespace plait::passes
