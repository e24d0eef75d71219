// Merges the states that the lanes of a vector, and the threads of a GPU block, hold of one reduction.
#pragma once

#include "passes/lower/accumulator.h"

namespace plait::passes {

// To one lane, by halves.
State combine_lanes(Scope& scope, const Accumulator& accumulator, State state);

// Over the lanes of a block, or over its rows. Every one of those threads ends with the same bits.
State combine_threads(Scope& scope, const ir::Schedule& schedule, tree::Threads threads,
                      const Accumulator& accumulator, State state);

}  // namespace plait::passes
