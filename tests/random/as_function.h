// A program as a function of its sources, to trace or to differentiate.
#pragma once

#include <functional>
#include <vector>

#include "tests/random/program.h"

namespace plait::fuzz {

// The numbers of the steps that have no operands.
std::vector<int> source_steps(const Program& program);
Tensors sources_of(const Program& program, Variation variation = kAsWritten);

// Records the other steps on these sources, and reads values and drops handles where the program does.
// `observe` is shown the result of each.
Tensors outputs_of(const Program& program, const Tensors& sources, Variation variation = kAsWritten,
                   const std::function<void(const Tensor&)>& observe = {});

// The outputs or, if the program is differentiated, their gradients by each source that is a float.
Tensors results_of(const Program& program, const Tensors& sources, Variation variation = kAsWritten);

}  // namespace plait::fuzz
