// The ways in which a GPU sorts, by the length of the rows. Each adds its launches to the plan. `rows` is
// their number, or 0 for the lengths that another method serves.
#pragma once

#include "passes/strategies/sort/gpu/sort_kernel.h"

namespace plait::passes {

// Up to here, comparing a key with all others of its row costs less than the passes of a radix sort.
inline constexpr int64_t kLongestCountedRow = 64;
// With keys of 64 bits, these nearly fill the shared memory that every GPU has.
inline constexpr int64_t kLongestRowInBlock = 4096;
// A selection keeps at most an eighth of each of its tiles.
inline constexpr int64_t kMaxSelected = 1024;

// One launch, in which a block takes several rows and a thread one element.
void add_counting_sort(GpuSort& sort, const Expr& rows);

// One launch, in which a block takes a row of at most `longest` elements.
void add_block_radix_sort(GpuSort& sort, const Expr& rows, int64_t longest);

// For rows that are longer than a block's. Two launches, and one for each digit.
void add_onesweep_sort(GpuSort& sort, const Expr& rows);

// The items of which one block selects the first `kept`.
int64_t selection_tile(int64_t kept);

// One launch, for a result of at most `kept` elements, from rows that are no longer than that tile.
void add_block_selection(GpuSort& sort, const Expr& rows, int64_t kept, int64_t longest);

// The same from longer rows. Each launch keeps so many of each tile, until one tile holds all that are left.
void add_selection(GpuSort& sort, const Expr& rows, int64_t kept);

}  // namespace plait::passes
