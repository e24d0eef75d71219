// A tile: the items that one block holds in its threads' registers, and what those threads do together.
#pragma once

#include <vector>

#include <absl/functional/function_ref.h>

#include "passes/lower/scope.h"

namespace plait::passes {

inline constexpr int kWarpThreads = 32;
// The items of one thread. With more, their registers would leave a multiprocessor too few warps.
inline constexpr int kMaxTileSteps = 16;

// Each warp has a run of the tile's places, and at each step its threads have 32 adjacent ones. So loads
// coalesce, and the items are in the order of warps, then steps, then lanes.
struct Tile {
  // For `length` items, which are at most `longest`. It has no more threads than `max_threads`.
  static Tile covering(const Expr& length, int64_t longest, int max_threads);
  static Tile of(int threads, int steps) { return {threads, steps, steps}; }

  int warps() const { return threads / kWarpThreads; }
  int64_t capacity() const { return int64_t{threads} * max_steps; }
  Expr place(const Scope& scope, const Expr& step) const;
  // An element for each step, in registers.
  int add_registers(const Scope& scope, DType dtype) const;
  // Before steps write them. One that a skipped step left as it was would be live through the whole kernel.
  void discard(Scope& scope, int registers) const;

  // These are unrolled, so that a step names a register.
  void for_each_step(Scope& scope, absl::FunctionRef<void(Scope&, const Expr& step)> body) const;
  State fold_steps(Scope& scope, const State& initial, Scope::Body body) const;

  // The bins that a thread looks after, as places in a table of all bins at `memory`. They are adjacent, and
  // rise with the thread. If there are more threads than bins, the others' conditions fail.
  std::vector<ir::Access> own_bins(const Scope& scope, int memory) const;

  int threads = kWarpThreads;  // a power of two
  int max_steps = 1;
  Expr steps = 1;
};

Expr warp_of(const Scope& scope);
Expr lane_of(const Scope& scope);
// A u32 whose bit t is the condition of the warp's thread t.
ValueId warp_vote(const Scope& scope, ValueId condition);
// An i32: how many bits of a vote are set, and how many for the threads before this one.
ValueId count_votes(const Scope& scope, ValueId votes);
ValueId count_earlier_votes(Scope& scope, ValueId votes);
// The value as that thread of the warp has it.
ValueId read_lane(const Scope& scope, ValueId value, const Expr& lane);
// Gives what the element was.
ValueId add_atomically(const Scope& scope, ir::Access access, ValueId value);

// After what the block's task has so far.
int add_shared(Scope& task, DType dtype, int64_t elements);

// An exclusive prefix sum over a block's threads.
class BlockScan {
 public:
  BlockScan(Scope& task, int warps, DType dtype) : warps_(warps), totals_(add_shared(task, dtype, warps)) {}

  // It holds one barrier, and needs another before its next use.
  ValueId sum_before(Scope& scope, ValueId value) const;
  // For several values in each thread, which follow one another.
  State sums_before(Scope& scope, const State& values) const;

 private:
  int warps_;
  int totals_;
};

// Items in global or shared memory. Each of their parts has a memory of its own.
struct ItemMemory {
  // These ignore the access's memory.
  State load(const Scope& scope, ir::Access access) const;
  void store(const Scope& scope, ir::Access access, const State& item) const;

  std::vector<int> parts;
};

}  // namespace plait::passes
