// The launches that compute the elements of a long row, block by block.
#pragma once

#include "passes/strategies/sort/cpu/runs.h"
#include "passes/strategies/sort/rows.h"

namespace plait::passes {

// The first launch, which writes the runs into the first half of their memories. If the items split ties,
// `tallies` is the nest's memory that gets each block's tally, as i64s.
void add_block_sort(NestPlan& plan, const SortedRows& rows, const SortedRuns& runs,
                    std::optional<int> tallies, const Request& request);

// The last, if the items split ties.
void add_tie_restoration(NestPlan& plan, const SortedRows& rows, const SortedRuns& runs, int tallies,
                         const Request& request);

}  // namespace plait::passes
