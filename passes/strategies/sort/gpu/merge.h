// A sort's other kernel on a GPU, which merges sorted runs in pairs. The result of each pair is cut into
// segments, and a bisection finds where in the two runs a segment starts, so that one long row is as parallel
// as many short ones. All sizes are arguments: one kernel serves every pass of every sort.
#pragma once

#include <vector>

#include "passes/strategies/lines.h"
#include "passes/strategies/sort/items.h"

namespace plait::passes {

// In each row, runs of one length follow without gaps, and the last may be shorter.
struct KeptRuns {
  Expr start;   // of the first row in memory
  Expr length;  // of a run
  Expr pitch;   // the items in a row
};

struct MergePass {
  Expr rows;
  KeptRuns from;
  KeptRuns to;      // which keeps only the first items of each pair, if its runs are not twice as long
  Expr pairs;       // in a row
  Expr bisections;  // at least the bit width of the length of the runs that it reads
  // The nest's memories. It may read one item past the last row. If there is a `result`, that gets the
  // positions; else the items go back to another part of their memories.
  std::vector<int> items;
  std::optional<int> result;
};

void add_merge_launch(NestPlan& plan, const MergePass& pass, const SortItems& items,
                      const ir::Target& target);

}  // namespace plait::passes
