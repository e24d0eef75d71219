// How a block puts the items that it holds in order. All of these are stable.
#pragma once

#include <vector>

#include "passes/strategies/sort/gpu/keys.h"
#include "passes/strategies/sort/gpu/tile.h"

namespace plait::passes {

// For each item, in additions.
inline constexpr int kCostOfAPass = 64;

// Shared memory for so many items, whose positions have that dtype.
ItemMemory add_shared_items(Scope& task, const RadixKeys& keys, DType positions, int64_t count);

// One pass of a radix sort: it moves a tile's items to shared memory, in the order of one digit.
//
// At each step, a warp votes on the digit's bits, which tells each thread which others have its digit. The
// warp also has a counter for each bin. Together they give an item's rank among its warp's items of that bin.
class DigitPass {
 public:
  // Gives one part of the item at a place of the tile.
  using Source = absl::FunctionRef<ValueId(Scope&, int part, const Expr& place)>;

  DigitPass(Scope& task, const Tile& tile, const RadixKeys& keys, ItemMemory destination);

  // Reads all items, and gives how many lie in each of the thread's own bins. The source may be the
  // destination.
  State count(Scope& scope, const Expr& digit, Source source);
  // Stores the items, and gives where each of those bins starts. Reading them takes a barrier.
  State scatter(Scope& scope, const Expr& digit, const State& counts) const;

 private:
  void rank(Scope& scope, const Expr& step, const Expr& digit) const;
  ir::Access counter_of(Scope& scope, ValueId bin) const;

  Tile tile_;
  const RadixKeys& keys_;
  ItemMemory destination_;
  ItemMemory held_;  // in registers
  int ranks_;        // likewise
  int counters_;     // a table of bins for each warp
  BlockScan scan_;
  std::vector<State> earlier_warps_;  // for each own bin and each warp, the items of the warps before it
};

// Sorts the items at all places of a tile in shared memory, by a pass for each digit. It ends with a barrier.
void radix_sort_in_block(Scope& task, const Tile& tile, const RadixKeys& keys, const ItemMemory& items);

// An i32: how many of `length` keys come before the one at `own`.
ValueId rank_by_counting(Scope& scope, const Expr& length, const Expr& own,
                         absl::FunctionRef<ValueId(Scope&, const Expr& place)> key_at);

}  // namespace plait::passes
