// One step of merging two sorted runs, in vectors and with no branch.
#pragma once

#include "passes/strategies/sort/cpu/runs.h"

namespace plait::passes {

// Reads a window of items from each of the two places, and stores the window's worth that come first, in
// order. Returns how many of those are from the second place, as an i64. A tie goes to the first.
ValueId merge_window(Scope& scope, const SortedRuns& runs, int memory, ValueId first, ValueId second,
                     ValueId to);

}  // namespace plait::passes
