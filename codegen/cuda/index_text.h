// Index expressions as CUDA expressions of the type Index. Variable k is called ik, and size k is nk.
#pragma once

#include <string>

#include "ir/algebra/bounds.h"

namespace plait::codegen::cuda {

// The bounds show which divisions need not mind a negative numerator.
std::string index_text(const ir::Expr& expr, const ir::Bounds& bounds);

// "true" if there are none.
std::string conditions_text(const ir::Conditions& conditions, const ir::Bounds& bounds);

}  // namespace plait::codegen::cuda
