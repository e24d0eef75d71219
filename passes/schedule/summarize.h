// A schedule in the user's terms.
#pragma once

#include <string>

#include "passes/schedule/schedule.h"

namespace plait::passes {

// Such as "2 reductions along rows, vectors of 32, keeps 1 row in scratch memory".
std::string summarize(const Nest& nest, const Schedule& schedule);

}  // namespace plait::passes
