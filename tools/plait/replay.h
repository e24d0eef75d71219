// Runs a graph that holds all of its inputs, such as PLAIT_CHECK writes.
#pragma once

#include <plait/function.h>

namespace plait::command {

// With the plan that an evaluation would build, so that a wrong kernel comes again. A call of the function
// has other plans: they serve any size, and overwrite no data.
Tensors replay(const Function& function, const Sizes& sizes);

}  // namespace plait::command
