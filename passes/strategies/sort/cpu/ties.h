// Floats that tie although their bits differ: -0 with +0, and NaNs with one another. Sorting their keys puts
// each kind in the right part of the result, but in the order of their bits. So if a row has any, another
// pass copies its zeros and its NaNs into those parts in the order that they come.
#pragma once

#include <span>

#include "passes/strategies/sort/items.h"
#include "passes/strategies/sort/rows.h"

namespace plait::passes {

// A tally says how many keys are below each of SortItems::borders_of_ties. A filler is below none.
inline constexpr int kTallies = 4;

// It has the lanes and the dtype of the keys. Both give nothing if the items split no ties.
State empty_tally(Scope& scope, const SortItems& items, int lanes);
State tally_with(Scope& scope, const SortItems& items, State tally, const State& item);

// Of so many elements, which is a value of the tally's dtype.
ValueId has_ties_to_restore(Scope& scope, const SortItems& items, const State& tally, ValueId elements);

// The positions of a row from `begin` to `end`. The tallies are i64s.
struct Stretch {
  Expr begin;
  Expr end;
  State before;   // the tally of the positions below `begin`
  State through;  // and of those below `end`
};

// Restores the ties within a stretch of the row that the scope binds. `whole` is the row's tally, and
// `results` are the kernel's memories.
void restore_ties(Scope& scope, Values& values, const SortedRows& rows, std::span<const int> results,
                  const State& whole, const Stretch& stretch);

}  // namespace plait::passes
