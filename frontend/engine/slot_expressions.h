// Inside a loop an extent may depend on the counter, as the start of x[i + 1] does. A slot of a key holds
// only a number, so the form of such an expression goes into the structure, and its constants become slots.
#pragma once

#include <cstdint>
#include <span>

#include "frontend/engine/encoding.h"

namespace plait::detail {

void encode_expression(Extent extent, RegionEncoding& encoding);

// Reads from the fronts of the two, and moves them on.
ir::Expr decode_expression(std::span<const uint32_t>& structure, std::span<const ir::Expr>& slots);

}  // namespace plait::detail
