// The interior of a loop: the iterations in which no pad shows, whether it fills, clamps, reflects or wraps.
#pragma once

#include <absl/functional/function_ref.h>

#include "ir/algebra/size_oracle.h"
#include "passes/vocabulary.h"

namespace plait::passes {

// A shorter vector loop is all border.
inline constexpr double kMinExtentForInterior = 32;

// Conditions on this variable alone that hold in the middle half of its loop, and those on the loops
// around it that hold for nearly all of their iterations.
Conditions find_interior(const Nest& nest, int variable, ir::SizeOracle& sizes);

inline Expr opposite(const Expr& condition) { return -condition - 1; }
// Whether it is among the known conditions, or its opposite is.
bool is_decided(const Expr& condition, const Conditions& known);

// The other conditions of loads that change once along the variable, as where the parts of a concat meet.
Conditions find_seams(const Nest& nest, int variable, const Conditions& interior);

// For a kernel that tests as it runs whether a stretch of the variable is in the interior: conditions
// under which the `wanted` loads do not clamp, reflect or wrap. They are linear in the variable, and hold in
// the middle of every loop.
Conditions find_central_conditions(const Nest& nest, const std::vector<bool>& wanted, int variable,
                                   const ir::SizeOracle& sizes);

// The index where these hold: without the minima, maxima and remainders that they decide.
Expr index_given(const Expr& index, const Conditions& known);

}  // namespace plait::passes
