// Turns a float that is a function of a 4-bit code into a look-up in a table of its 16 values, which one
// register holds. One permutation then stands for the mask, the conversion, the zero point, a codebook and
// the scale, however they were spelled. The table is the same expression, so no bit changes.
#pragma once

#include "ir/target.h"
#include "passes/nest/product.h"

namespace plait::passes {

// In the operands of the product. The right one's vectors will run along `lanes`, so a table takes in only
// what is the same all along those. False, if there is no such float, or the target cannot permute so many.
bool use_register_tables(Nest& nest, Product& product, VariableSet lanes, const ir::Target& target,
                         ir::SizeOracle& sizes);

}  // namespace plait::passes
