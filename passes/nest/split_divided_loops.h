// Splits a loop that an index divides by a factor of its extent, so that a reshaped view has plain strides.
#pragma once

#include "ir/algebra/size_oracle.h"
#include "passes/vocabulary.h"

namespace plait::passes {

Nest split_divided_loops(Nest nest, ir::SizeOracle& sizes);

}  // namespace plait::passes
