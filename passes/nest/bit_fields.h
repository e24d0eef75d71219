// Several weights may share a stored element, as two int4 share a byte. Whether the user took them apart by a
// stack, a concat or a vector of shifts, this gives the nest a short loop over the fields, just outside the
// loop over the stored elements. Vectors can then run along memory, and each field gets a copy of the code,
// in which its position is a constant.
#pragma once

#include <optional>

#include "passes/nest/product.h"

namespace plait::passes {

// The load behind the product's right operand that reads the most memory.
std::optional<Nest::ValueId> find_matrix_load(const Nest& nest, const Product& product,
                                              ir::SizeOracle& sizes);

// The short loops of the columns and the depth that only choose a field of that load.
VariableSet find_field_loops(const Nest& nest, const Product& product, ir::SizeOracle& sizes);

// It changes the order of a sum, so only the shape decides it.
void separate_fields(Nest& nest, Product& product, ir::SizeOracle& sizes);

}  // namespace plait::passes
