// How a long row lies in memory between the launches that sort it.
#pragma once

#include <vector>

#include "passes/strategies/sort/items.h"

namespace plait::passes {

// A row is cut into blocks. Each block is sorted as columns, and each column becomes a run, in a slot of its
// own. Merging leaves the longer run in the slots of its parts. A run keeps no more items than are wanted of
// the row, and a window of fillers follows it, so a merge never tests for its end.
struct SortedRuns {
  SortItems items;
  int lanes = 1;
  int window_vectors = 1;  // that a step of a merge stores
  int64_t highest = 1;     // column
  Expr height;             // of every column
  Expr blocks;             // in a row
  Expr kept;               // of a column's items
  // The nest's, one for each word. Each has two halves, which merges read and write in turn.
  std::vector<int> memories;

  int window() const { return window_vectors * lanes; }
  Expr in_a_row() const { return blocks * lanes; }
  Expr slot() const { return kept + window(); }
};

}  // namespace plait::passes
