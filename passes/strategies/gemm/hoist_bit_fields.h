// A product packs its operands in vectors along the innermost loop of its rows, its columns or its depth. If
// several elements share a stored one, as two int4 weights share a byte, that loop may count only those few.
// This swaps it with the loop over the stored elements, so that vectors are full.
#pragma once

#include <optional>

#include "ir/algebra/size_oracle.h"
#include "passes/nest/product.h"

namespace plait::passes {

// Nothing, if the product has no such loop. It changes the order of a sum, so only the shape decides it.
std::optional<Nest> hoist_bit_fields(const Nest& nest, const Product& product, ir::SizeOracle& sizes);

}  // namespace plait::passes
