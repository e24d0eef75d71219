// For fast_math: a sum of products adds each with a fused multiply-add.
#pragma once

#include "ir/algebra/size_oracle.h"
#include "passes/vocabulary.h"

namespace plait::passes {

// It comes after the choice of a schedule for contractions, which these sums are not to get.
Nest contract_sums(Nest nest, ir::SizeOracle& sizes);

}  // namespace plait::passes
