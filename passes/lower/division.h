// Divides many integers by one that is not known until launch, with a multiplication and shifts.
#pragma once

#include "passes/lower/scope.h"

namespace plait::passes {

// Op::floor_div or Op::mod. The divisor has one lane, and what follows from it alone is computed in its home.
ValueId lower_shared_division(Scope& scope, Scope& divisor_home, ir::Op op, ValueId dividend,
                              ValueId divisor);

}  // namespace plait::passes
