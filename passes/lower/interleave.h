// Stores to the channels of an interleaved array, each with gaps between its lanes, become shuffles and
// stores of adjacent elements.
#pragma once

#include <vector>

#include "ir/algebra/size_oracle.h"
#include "passes/lower/scope.h"

namespace plait::passes {

// Lane 0 of each channel in turn, then lane 1, and so on, in as many vectors.
State interleaved(const Scope& scope, const State& channels);
// The channels of such vectors.
State deinterleaved(const Scope& scope, const State& vectors);

// Adds the stores, which go to distinct elements, to the scope.
void add_interleaving(Scope& scope, std::vector<ir::Store> stores, ir::SizeOracle& sizes);

}  // namespace plait::passes
