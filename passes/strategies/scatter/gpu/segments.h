// Any scatter, in an order that its positions alone decide. A stable sort of the positions makes the values
// for one element neighbours, a *segment*, and a segmented reduction combines them. A row of columns is
// sorted as one.
//
// A block reduces a tile of the sorted values, and writes each segment that starts there to its element. What
// it has of a segment that started earlier goes to a list, with one entry for each tile. The next launch
// reduces that list in the same way. So no thread has more to do even if all the positions are equal.
#pragma once

#include "passes/strategies/scatter/gpu/scatter_nest.h"

namespace plait::passes {

// These are the plan's first launches.
void add_sorted_scatter(NestPlan& plan, const ScatterNest& scatter, const Request& request);

}  // namespace plait::passes
