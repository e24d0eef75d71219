// A sort's first kernel on a GPU. It cuts each line into tiles, and puts each item at its rank in its tile,
// which is the number of items that precede it. That is quadratic, but has no branch.
#pragma once

#include "passes/strategies/lines.h"
#include "passes/strategies/sort/items.h"

namespace plait::passes {

struct TileSort {
  SortItems items;
  int64_t tile = 1;
  Expr kept;   // of each tile's items, at most
  Expr pitch;  // of the rows that it writes, in which what the tiles keep follows without gaps
  // The nest's memories to write. They get positions if `is_last`, and else each is for one word of the
  // items.
  std::vector<int> memories;
  bool is_last = false;
};

// The nest has no stores.
LoweredNest lower_tile_sort(const Lines& lines, const TileSort& sort, const ir::Target& target,
                            ir::SizeOracle& sizes);

}  // namespace plait::passes
