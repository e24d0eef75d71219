// Chooses the loops that run as vectors, or across a warp, by the cost of the resulting accesses and work.
#pragma once

#include "ir/target.h"
#include "passes/cost/estimates.h"

namespace plait::passes {

// Of both loops, for a load to be staged in transposed tiles.
inline constexpr double kMinTileExtent = 8;

struct VectorChoice {
  VariableSet loops;  // none inside another
  double cost = 0;    // of the whole nest, in instructions
};

VectorChoice choose_vector_loops(const Nest& nest, const Estimates& estimates, const ir::Target& target,
                                 ir::SizeOracle& sizes);

// Whether the last loop, as a vector of a step or two, goes outside a block of the loop around it. What
// depends on it alone, as a channel's weights do, then stays in registers.
bool hoists_last_loop(const Nest& nest, const Estimates& estimates, const ir::Target& target);

// The size of the elements that the work on a variable is mostly done in.
int working_bytes(const Nest& nest, int variable);

}  // namespace plait::passes
