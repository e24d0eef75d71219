#pragma once

#include <absl/functional/function_ref.h>

#include "tests/random/program.h"

namespace plait::fuzz {

// Drops runs, reads, outputs and steps, and reduces extents, for as long as the program still fails. `fails`
// may throw Inapplicable.
Program shrink(Program program, absl::FunctionRef<bool(const Program&)> fails);

}  // namespace plait::fuzz
