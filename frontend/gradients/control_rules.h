// The derivatives of loops and branches, which are loops and branches themselves.
#pragma once

#include <memory>

#include "frontend/gradients/backward.h"
#include "frontend/regions/control.h"

namespace plait::detail {

// Puts a new loop or cond on the tape, if anything that it uses is watched. No result is empty.
void note_control(const Call& call, const std::shared_ptr<const Control>& control, const Tensors& operands,
                  const Tensors& results);

// The rule of a loop that has a count. The entry's inputs are inputs_of it.
void counted_loop_rule(const Call& call, const Control& control, Backward& backward);

}  // namespace plait::detail
