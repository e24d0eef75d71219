// The rule that softmax and attention share.
#pragma once

#include "frontend/ops/term.h"

namespace plait::detail {

// Returns the weights, which are the softmax of the scores along the axis.
Term as_softmax_of(const Term& scores, int axis, Term weights);

}  // namespace plait::detail
