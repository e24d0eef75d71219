// A GPU's generated kernels for products.
#pragma once

#include "passes/nest/product.h"
#include "passes/strategies/gemm/library_product.h"
#include "passes/strategies/strategy.h"

namespace plait::passes {

// One launch, on tensor cores if they can take the operands. The operands' producers are computed as they are
// staged, and the consumers as each thread stores its sums.
void add_tiled_product(NestPlan& plan, const Nest& nest, const ir::Target& target, ir::SizeOracle& sizes);

// The fallback of a library call. It takes every extent and stride as a size, so that the few that there are
// serve all products. Of the product's own sizes and places, it knows only whether all rows are whole,
// aligned vectors. Its sizes are already its own.
LoweredNest lower_fallback(const LibraryProduct& product, const ir::Target& target);

}  // namespace plait::passes
