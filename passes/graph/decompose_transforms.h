// Rewrites each Fourier transform that no single kernel computes well, into shorter ones and ordinary ops. A
// long one takes the four-step algorithm, or Bluestein's if its length has a large prime factor. Only the
// shapes decide.
#pragma once

#include "ir/algebra/size_oracle.h"
#include "ir/graph/graph.h"
#include "ir/target.h"

namespace plait::passes {

ir::Graph decompose_transforms(ir::Graph graph, const ir::Target& target, ir::SizeOracle& sizes);

}  // namespace plait::passes
