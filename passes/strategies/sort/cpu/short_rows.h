// Sorts short rows in one launch. A task takes a few rows, one in each lane, and sorts them as columns.
#pragma once

#include "passes/strategies/sort/items.h"
#include "passes/strategies/sort/rows.h"

namespace plait::passes {

struct RowsInLanes {
  std::optional<int>
      variable;  // that the lanes run along, if there are several. Its extent is at least theirs
  int lanes = 1;
  int64_t longest = 0;  // row
};

NestPlan plan_short_rows(const SortedRows& rows, const SortItems& items, const RowsInLanes& layout,
                         const Request& request);

}  // namespace plait::passes
