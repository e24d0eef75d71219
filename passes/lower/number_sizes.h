// Gives a kernel size parameters of its own, so that it is the same kernel in every plan that has it.
#pragma once

#include <vector>

#include "ir/kernel/kernel.h"

namespace plait::passes {

// Renumbers the sizes in order of appearance, and returns the plan's size for each.
std::vector<ir::Expr> number_sizes(ir::Kernel& kernel);

}  // namespace plait::passes
