// A mask in memory lies along the keys, and a CPU's vectors run along the queries. Gathering it would take
// longer than the dots do, so each block of it is first transposed into scratch memory.
#pragma once

#include <vector>

#include "passes/strategies/attention/attention.h"

namespace plait::passes {

// The same attention, but each boolean mask of that kind is cast to the scores' dtype, and then tested.
Attention with_numeric_masks(Attention attention, ir::SizeOracle& sizes);

// The values to transpose. Each has the scores' dtype.
std::vector<Nest::ValueId> masks_to_stage(const Attention& attention);

}  // namespace plait::passes
