// Lowers the reductions that share one set of loops.
#pragma once

#include <span>
#include <vector>

#include "passes/lower/loops.h"

namespace plait::passes {

// Makes values of the nest available in a scope, and gives them in the order asked.
using Evaluate = absl::FunctionRef<State(Scope& scope, std::span<const Nest::ValueId> wanted)>;

// Gives each reduction's result. They have the same loops, if any, and none depends on another.
State lower_reductions(Scope& scope, const Nest& nest, const Loops& loops,
                       std::span<const Nest::ValueId> reductions, Evaluate evaluate);

}  // namespace plait::passes
