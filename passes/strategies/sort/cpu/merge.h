// The launches that merge a long row's runs. All sizes are arguments, so one kernel serves every launch of
// every sort with such items.
#pragma once

#include "passes/strategies/sort/cpu/runs.h"
#include "passes/strategies/sort/rows.h"

namespace plait::passes {

// Makes one run of each group of slots, by merging pairs as often as it takes. If it merges only once, the
// merged run may be cut into segments. A bisection finds where in the two runs a segment starts, so one long
// row is as parallel as many short ones.
struct RunMerge {
  int64_t width = 1;    // in slots, of the runs that it reads. It has no tasks if that is a whole row
  int64_t group = 2;    // a power of two times that. If it is a whole row, the launch writes the results
  int64_t segment = 1;  // the items that a task takes of a merged run: a multiple of the window
  int half = 0;         // that it reads
};

void add_run_merge(NestPlan& plan, const SortedRows& rows, const SortedRuns& runs, const RunMerge& merge,
                   const ir::Target& target);

}  // namespace plait::passes
