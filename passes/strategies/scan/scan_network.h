// Scans among the lanes of a vector, the threads of a warp, and the warps of a block.
//
// Wherever two parts join, the last result of the first is combined with each result of the second. Rounding
// is monotonic, so in any such order a sum of terms that are not negative never falls, and a zero leaves it
// as it was. A search in a cumulative distribution needs both, so every kernel of a scan keeps to this.
#pragma once

#include "passes/strategies/scan/scan_arithmetic.h"

namespace plait::passes {

// One memory for each component of a running value.
using StateMemories = absl::InlinedVector<int, 2>;

// `place` is an access whose memory is left open.
State load_state(const Scope& scope, const StateMemories& memories, ir::Access place, int lanes);
void store_state(const Scope& scope, const StateMemories& memories, ir::Access place, const State& state,
                 int lanes);
State select_state(const Scope& scope, ValueId condition, State a, const State& b);
// Shared memory for so many values like this one, from `offset` on, which moves past it.
StateMemories add_shared_states(const Scope& scope, const State& like, int count, int64_t& offset);

struct Scanned {
  State running;
  State total;  // of one lane
};

// The elements of a vector in each of `threads` threads, which are one or a warp. The result is narrow, and
// is not settled.
Scanned scan_vectors(Scope& scope, const ScanArithmetic& arithmetic, ValueId elements, int threads);

// Each warp of the block gives a total for each of its `columns`: one that all its threads have, or one for
// each thread. The result's `running` is that of the warps before this one. The shared memory from `offset`
// on is in use until the next barrier.
Scanned scan_warp_totals(Scope& scope, const ScanArithmetic& arithmetic, const State& total, int warps,
                         int columns, int64_t& offset);

}  // namespace plait::passes
