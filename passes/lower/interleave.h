// Stores to the channels of an interleaved array, each with gaps between its lanes, become shuffles and
// stores of adjacent elements.
#pragma once

#include <vector>

#include "ir/algebra/size_oracle.h"
#include "passes/lower/scope.h"

namespace plait::passes {

// Adds the stores, which go to distinct elements, to the scope.
void add_interleaving(Scope& scope, std::vector<ir::Store> stores, ir::SizeOracle& sizes);

}  // namespace plait::passes
