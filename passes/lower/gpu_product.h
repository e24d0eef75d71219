// Lowers a product for a GPU, in tiles. The operands' producers are computed as they are copied to shared
// memory, and the consumers as each thread stores its sums.
#pragma once

#include "ir/kernel/matrix_product.h"
#include "passes/lower/lower.h"
#include "passes/schedule/gpu_tiling.h"

namespace plait::passes {

LoweredNest lower(const Nest& nest, const GpuProductTiling& tiling);

// The kernel of a library call. It takes every extent and stride as a size, so that the few that there are
// serve all products: where the library runs, compiling one is wasted. Its sizes are already its own.
LoweredNest lower(const ir::MatrixProduct& product);

}  // namespace plait::passes
