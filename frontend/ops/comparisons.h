// Comparisons whose answers are those of the operands' exact values.
#pragma once

#include <optional>

#include "frontend/ops/term.h"
#include "ir/op.h"

namespace plait::detail {

// A float dtype that holds every value of both, for an integer and a float. There is none for 64 bits.
std::optional<DType> dtype_that_holds(DType integer, DType floating);

// The op is equal, not_equal, less or less_equal. One term is an integer and the other a float.
Term compare_across_kinds(ir::Op op, const Term& a, const Term& b);

}  // namespace plait::detail
