// A GPU's generated kernels for products.
#pragma once

#include "ir/plan/library_call.h"
#include "passes/nest/product.h"
#include "passes/strategies/strategy.h"

namespace plait::passes {

// One launch, on tensor cores if they can take the operands. The operands' producers are computed as they are
// staged, and the consumers as each thread stores its sums.
void add_tiled_product(NestPlan& plan, const Nest& nest, const ir::Target& target, ir::SizeOracle& sizes);

// The fallback of a library call. It takes every extent and stride as a size, so that the few that there are
// serve all products: where the library runs, compiling one is wasted. Its sizes are already its own.
LoweredNest lower_fallback(const ir::MatrixProduct& product, const ir::Target& target);

}  // namespace plait::passes
