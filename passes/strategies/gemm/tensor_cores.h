// A GPU's generated kernel for products on tensor cores.
#pragma once

#include "passes/strategies/strategy.h"
#include "passes/strategies/tensor_cores/elements.h"

namespace plait::passes {

// The nest is that of a LaidOutProduct, or a chunk of one.
void add_tensor_core_product(NestPlan& plan, const Nest& nest, TensorCores cores, const ir::Target& target,
                             ir::SizeOracle& sizes);

}  // namespace plait::passes
