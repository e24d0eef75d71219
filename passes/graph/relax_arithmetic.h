// What fast_math makes of a graph. Unlike every other pass, it changes results by roundings.
#pragma once

#include "ir/graph/graph.h"
#include "ir/target.h"

namespace plait::passes {

// Keeps chains of half arithmetic in f32, multiplies by the reciprocal of a divisor that is used many times,
// multiplies adjacent rank-0 factors first, and joins a product with the sum that alone uses it.
ir::Graph relax_arithmetic(ir::Graph graph, const ir::Target& target);

}  // namespace plait::passes
