// Orders a plan's launches so that few bytes of temporaries are live at once.
//
// Fusion leaves them in the graph's order, which is depth first by operand. In a backward pass that computes
// every layer's cotangent before the first gradient of a weight, and so keeps them all.
#pragma once

#include <vector>

#include "ir/algebra/size_oracle.h"
#include "ir/graph/graph.h"
#include "ir/plan/plan.h"
#include "passes/memory/write_in_place.h"

namespace plait::passes {

// Each temporary holds one value so far. The overwrites follow their launches, and those that were possible
// stay so. Any order gives the same bits for any sizes, so this leaves no guard. Library calls with
// effects keep their order.
void order_launches(ir::Plan& plan, std::vector<Overwrite>& overwrites, const ir::Graph& graph,
                    const ir::SizeOracle& sizes);

}  // namespace plait::passes
