// Finds the elements that would stand at some places of a sorted row. A long row need not be sorted for that.
#pragma once

#include <optional>

#include "frontend/ops/term.h"

namespace plait::detail {

struct OrderStatistics {
  Term lower;
  Term upper;
};

// x is [rows, n] with n > 0, and NaN counts as above every number. The ranks are i64[k, rows], from 0 to
// n - 1, and each upper one is the lower one or the next. The results are [k, rows], and are gathered from x:
// so they keep their bits, and have gradients.
OrderStatistics order_statistics(const Term& x, const Term& lower_ranks, const Term& upper_ranks);

struct Middle {
  OrderStatistics elements;     // the same one twice, if the length is odd
  std::optional<Term> has_nan;  // if they are floats
};

// x is [rows, n], and n is a number from 1 to ir::kLongestSortingNetwork. The results are [rows, 1].
Middle middle_of_short_rows(const Term& x);

}  // namespace plait::detail
