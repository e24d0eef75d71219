// Forward mode: takes tangents through the entries of a tape, in their order.
#pragma once

#include <span>
#include <utility>

#include "frontend/gradients/backward.h"

namespace plait::detail {

// The tangents of the results, given those of `at`, whose nodes the entries start from. Here and below, a
// tangent that holds nothing is zero.
Tensors push_forward(std::span<const TapeEntry> entries, const Tensors& at, const Tensors& tangents,
                     const Tensors& results);

// Records the formula, and returns its results and their tangents.
std::pair<Tensors, Tensors> push_forward_through(const Formula& formula, std::span<const Tensor> inputs,
                                                 const Tensors& tangents, Caller where);

// The mode that suits all of the entries that lead from `at` to the results.
Mode mode_between(std::span<const TapeEntry> entries, const Tensors& at, const Tensors& results);

}  // namespace plait::detail
