// Complex arithmetic and functions, as formulas of the real and imaginary parts. They have no branches, so
// they run in vectors. Branch cuts, and the functions' values at zeros, infinities and NaN, are those of C's
// Annex G. No step overflows unless the result does, except in a product.
#pragma once

#include "passes/complex/parts.h"

namespace plait::passes::complex {

// The op is elementwise, takes complex numbers, and gives one of the same dtype.
Parts apply(ir::Op op, Parts z);
Parts apply(ir::Op op, Parts z, Parts w);

}  // namespace plait::passes::complex
