// The counters of loops, as sizes that take every value of a range.
#pragma once

#include <span>

#include "ir/algebra/expr.h"
#include "ir/algebra/variable_set.h"

namespace plait::ir {

// Inside its loop, this size runs from 0 to below the count. The count may mention the counters further out.
struct Counter {
  int size = 0;
  Expr count;
};

bool mentions_size(const Expr& expr, int size);

// Which of the sizes from kFirstCounter on occur, counted from there.
VariableSet counters_in(const Expr& expr);

// Bounds on the expression in all iterations, in which none of the counters occurs. The counters are listed
// from the outermost. If a loop has no iterations, the bounds mean nothing.
Expr lowest(Expr expr, std::span<const Counter> counters);
Expr highest(const Expr& expr, std::span<const Counter> counters);

}  // namespace plait::ir
