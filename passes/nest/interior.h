// The interior of a loop: the iterations in which no pad shows, whether it fills, clamps, reflects or wraps.
#pragma once

#include <absl/functional/function_ref.h>

#include "ir/algebra/size_oracle.h"
#include "passes/vocabulary.h"

namespace plait::passes {

// A shorter vector loop is all border.
inline constexpr double kMinStepsForInterior = 8;

// Conditions on this variable alone that hold in the middle half of its loop, and those on one parallel loop
// around it that hold for nearly all of that loop.
Conditions find_interior(const Nest& nest, int variable, ir::SizeOracle& sizes);

// For a kernel that tests as it runs whether a stretch of the variable is in the interior: conditions
// under which the `wanted` loads do not clamp, reflect or wrap. They are linear in the variable, and hold in
// the middle of every loop.
Conditions find_central_conditions(const Nest& nest, const std::vector<bool>& wanted, int variable,
                                   const ir::SizeOracle& sizes);

// An equivalent condition in which the variable has the coefficient 1 or -1, if there is one.
std::optional<Expr> with_unit_stride(const Expr& condition, int variable);

// The index where these hold: without the minima, maxima and remainders that they decide.
Expr index_given(const Expr& index, const Conditions& known);

}  // namespace plait::passes
