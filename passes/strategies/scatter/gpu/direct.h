// Scatters with ordinary stores, for which no two threads may write one element.
#pragma once

#include "passes/strategies/scatter/gpu/scatter_nest.h"

namespace plait::passes {

// Each thread takes all the values that may meet in its elements, in their order.
void add_scatter_in_turn(NestPlan& plan, const ScatterNest& scatter, const Request& request);

// Each value has a warp for each part of its row. That compares its place with those of all the later values,
// and writes it if none is the same.
void add_scatter_by_comparing(NestPlan& plan, const ScatterNest& scatter, const Request& request);

// Each value has a thread, which writes it if it is the last for its element. An earlier launch has made
// `winners`: a scatter of the values' numbers, over the same nest, that keeps the highest.
void add_scatter_of_winners(NestPlan& plan, const ScatterNest& scatter, const ScatterNest& winners,
                            const Request& request);

}  // namespace plait::passes
