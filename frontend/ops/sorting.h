// The steps of sorting that other ops are made of too. All work along the last axis, unless they take one.
#pragma once

#include <plait/ordering.h>

#include "frontend/ops/term.h"

namespace plait::detail {

// i64: where the first `count` elements in that order are. There are at least so many.
Term leading_positions(const Term& x, Extent count, SortOrder order);

Term sorted_elements(const Term& x, int axis, SortOrder order);

// The elements at positions that are inside the axis. Along the other axes the two have the same extents.
Term pick(const Term& x, const Term& positions, int axis);

}  // namespace plait::detail
