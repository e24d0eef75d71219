// How a GPU runs the loops of any nest, on a grid of blocks.
#include <algorithm>
#include <bit>
#include <cmath>

#include <absl/functional/function_ref.h>

#include "passes/cost/occupancy.h"
#include "passes/cost/vector_loops.h"
#include "passes/nest/accesses.h"
#include "passes/strategies/generic/kept_values.h"
#include "passes/strategies/generic/loop_choices.h"

namespace plait::passes {
namespace {

// The threads that share a reduction fix the order of its sum, so these follow no figure of the device.
constexpr int kBlockThreads = 256;
constexpr int kLongRowThreads = 512;  // so that the fewest rows that are not split still fill a large GPU
constexpr int kMaxBlockThreads = 1024;
// Steps of a row that a thread is given if the block can grow, and the most that it can keep in registers.
constexpr int kPreferredSteps = 4;
constexpr int kMaxKeptSteps = 8;
// Narrow accesses that a thread must have in flight to keep memory busy.
constexpr int kInterleavedLanes = 4;
// The rows of a block meet in shared memory, with a slot for each lane of each thread.
constexpr int kMaxColumnLanes = 4;

constexpr int kTileExtent = 64;
// Smaller blocks cost more to start, so they must share the work out this much more evenly.
constexpr double kMinGainOfSmallerBlocks = 1.1;
// Kept rows may take registers until a multiprocessor holds only so many threads. They are loaded all at
// once, so these still keep memory busy.
constexpr int kMinResidentThreads = 512;
// What a thread needs beside its kept rows: for addresses and accumulators, and for each lane of a step.
constexpr int kFixedRegisters = 20;
constexpr int kRegistersOfALane = 3;

class GpuScheduler {
 public:
  GpuScheduler(const Nest& nest, const ir::Target& target, ir::SizeOracle& sizes)
      : nest_(nest),
        target_(target),
        sizes_(sizes),
        estimates_(nest, sizes),
        choices_(nest),
        parallel_(parallel_loops(nest)),
        vectors_(choose_vector_loops(nest, estimates_, target, sizes).loops) {}

  LoopChoices run() && {
    // With nothing adjacent to read, threads are still better spent on the parallel loop than left idle.
    if (vectors_.empty() && !parallel_.empty() && !bounds_a_loop(parallel_.last()))
      vectors_.insert(parallel_.last());
    for (const int variable : vectors_) choices_.loops[variable] = across_threads(variable);

    const VariableSet vector = vectors_ & parallel_;
    if (vector.empty()) {
      schedule_rows();
    } else if ((choices_.tile = find_transposed_tile(nest_, estimates_, parallel_, vector.first()))) {
      schedule_tiles();
    } else if (!schedule_columns(vector.first())) {
      schedule_elements(vector.first());
    }
    for (const int variable : parallel_ - vector) choices_.tasks.push_back(variable);
    for (const int variable : vector) choices_.tasks.push_back(variable);
    for (const int variable : parallel_) {
      choices_.loops[variable].block = std::max(choices_.loops[variable].block, choices_.step(variable));
    }
    return std::move(choices_);
  }

 private:
  // The threads of a block must agree on how often a loop runs, for they may meet at a barrier inside it.
  bool bounds_a_loop(int variable) const {
    return std::ranges::any_of(nest_.extents,
                               [&](const Expr& extent) { return extent.variables().contains(variable); });
  }

  bool is_aligned(const Expr& index, const Nest::Memory& memory, int variable, int lanes) const {
    const int bytes = std::min(target_.vector_bytes, lanes * byte_size(memory.dtype));
    return memory.alignment >= bytes &&
           is_aligned_along(index, variable, bytes / byte_size(memory.dtype), &sizes_);
  }

  bool is_aligned(const Nest::Value& value, int variable, int lanes) const {
    return value.reads_memory() && is_aligned(value.index, nest_.memories[value.slot], variable, lanes) &&
           keeps_alignment(nest_, value, variable,
                           std::min(target_.vector_bytes / byte_size(value.dtype), lanes), sizes_);
  }

  // A thread's narrowest elements fill one widest access, unless its widest ones would then need more than
  // two.
  LoopChoice across_threads(int variable) const {
    const double extent = estimates_.extent(variable);
    if (extent < 2 * target_.warp_size) return {.threads = BlockAxis::lanes};
    int lanes = 0;
    const auto consider = [&](const Expr& index, const Nest::Memory& memory) {
      const int filling = target_.vector_bytes / byte_size(memory.dtype);
      if (filling > lanes && is_aligned(index, memory, variable, filling)) lanes = filling;
    };
    for (const Nest::Value& value : nest_.values) {
      const int filling = target_.vector_bytes / byte_size(value.dtype);
      if (filling > lanes && is_aligned(value, variable, filling)) lanes = filling;
    }
    for (const Nest::Store& store : nest_.stores) consider(store.index, nest_.memories[store.memory]);
    if (lanes > 0) {
      const int most = 2 * target_.vector_bytes / working_bytes(nest_, variable);
      return {.lanes = std::min(lanes, most), .threads = BlockAxis::lanes};
    }
    const bool is_long = extent >= kInterleavedLanes * target_.warp_size;
    return {.lanes = is_long ? kInterleavedLanes : 1, .threads = BlockAxis::lanes, .interleaved = true};
  }

  double vectors_in(int variable) const {
    return estimates_.extent(variable) / choices_.loops[variable].lanes;
  }

  // Of the grid, with the choices so far.
  double blocks() const {
    double count = 1;
    for (const int variable : parallel_) {
      const int64_t block = std::max(choices_.loops[variable].block, choices_.step(variable));
      count *= std::ceil(estimates_.extent(variable) / static_cast<double>(block));
    }
    return count;
  }

  // `choose` makes the choices for blocks of a size, from `largest` down by halves. This leaves those of the
  // size that shares the work most evenly among the multiprocessors. It must not affect the order of a sum.
  void balance_blocks(int largest, int smallest, absl::FunctionRef<void(int size)> choose) {
    int best = largest;
    double best_balance = 0;
    for (int size = largest; size >= smallest; size /= 2) {
      choose(size);
      const double balance = load_balance(target_, blocks());
      if (balance < kMinGainOfSmallerBlocks * best_balance) continue;
      best = size;
      best_balance = balance;
    }
    choose(best);
  }

  // With smaller blocks, a multiprocessor would reach its limit on blocks before that on threads.
  int fewest_block_threads() const { return target_.multiprocessor.threads / target_.multiprocessor.blocks; }

  // Fills a narrow block with several iterations of the innermost of these loops.
  void add_rows(VariableSet loops, int threads) {
    if (loops.empty() || bounds_a_loop(loops.last())) return;
    choices_.row_threads =
        power_of_two_covering(estimates_.extent(loops.last()), std::max(1, threads / choices_.lane_threads));
    choices_.loops[loops.last()].threads = BlockAxis::rows;
  }

  void schedule_elements(int along) {
    balance_blocks(kBlockThreads, fewest_block_threads(), [&](int threads) {
      choices_.lane_threads = power_of_two_covering(vectors_in(along), threads);
      add_rows(parallel_ - VariableSet::of(along), threads);
    });
  }

  void schedule_tiles() {
    const TransposedTile& tile = *choices_.tile;
    choices_.lane_threads = target_.warp_size;
    choices_.row_threads = kBlockThreads / target_.warp_size;
    balance_blocks(tile.loads.size() > 1 ? kTileExtent / 2 : kTileExtent, target_.warp_size, [&](int extent) {
      choices_.loops[tile.along] = {.lanes = extent / target_.warp_size,
                                    .threads = BlockAxis::lanes,
                                    .interleaved = true,
                                    .block = extent};
      choices_.loops[tile.across] = {.threads = BlockAxis::rows, .block = extent};
    });
  }

  // A warp takes adjacent columns, and the warps of a block share out the reduction down them.
  bool schedule_columns(int along) {
    VariableSet down;
    for (const Nest::Value& value : nest_.values) {
      if (value.is_loop() && value.reduction.fixed_order) return false;
      if (value.is_loop() && value.variables == parallel_) down.insert(value.reduction.loops.first());
    }
    if (down.size() != 1 || estimates_.extent(down.first()) < target_.warp_size) return false;
    choices_.loops[along].lanes = std::min(choices_.loops[along].lanes, kMaxColumnLanes);
    choices_.lane_threads = power_of_two_covering(vectors_in(along), target_.warp_size);
    choices_.row_threads = std::min(target_.warp_size, kBlockThreads / choices_.lane_threads);
    choices_.loops[down.first()].threads = BlockAxis::rows;
    return true;
  }

  // A warp or a block takes a row, and keeps it in registers if it fits.
  void schedule_rows() {
    double longest = 1;
    for (const int variable : vectors_) longest = std::max(longest, vectors_in(variable));
    const bool fits = longest <= kMaxBlockThreads * kMaxKeptSteps;
    const int few = power_of_two_covering(longest, target_.warp_size);
    choices_.lane_threads =
        longest <= target_.warp_size * kMaxKeptSteps
            ? few
            : power_of_two_covering(longest / kPreferredSteps, fits ? kMaxBlockThreads : kLongRowThreads);
    balance_blocks(kBlockThreads, fewest_block_threads(), [&](int threads) { add_rows(parallel_, threads); });

    // This does not count the block's rows, so it is the same for any number of multiprocessors.
    const int threads = std::max(choices_.lane_threads, kBlockThreads);
    int registers =
        register_budget(target_, threads, std::max(1, kMinResidentThreads / threads)) - kFixedRegisters;
    for (const int variable : vectors_) registers -= keep_rows(variable, registers);
  }

  // Keeps what several passes over the variable need, in at most so many registers. Returns those it took.
  int keep_rows(int variable, int registers) {
    const Expr& extent = nest_.extents[variable];
    const SharedValues shared = shared_values(nest_, variable);
    if (shared.values.empty() || !extent.variables().empty()) return 0;
    LoopChoice& loop = choices_.loops[variable];
    const int for_a_step = shared.registers * loop.lanes;
    const int most_steps = std::min((registers - kRegistersOfALane * loop.lanes) / for_a_step, kMaxKeptSteps);
    const int64_t step = choices_.step(variable);
    if (most_steps < 1 || !sizes_.is_at_most(extent, step * most_steps)) return 0;
    loop.max_steps = ceil_div(extent, step).as_constant().value_or(most_steps);
    choices_.kept = std::move(choices_.kept) + shared.values;
    return static_cast<int>(loop.max_steps) * for_a_step;
  }

  const Nest& nest_;
  const ir::Target& target_;
  ir::SizeOracle& sizes_;
  Estimates estimates_;
  LoopChoices choices_;
  VariableSet parallel_;
  VariableSet vectors_;
};

}  // namespace

LoopChoices choose_for_gpu(const Nest& nest, const ir::Target& target, ir::SizeOracle& sizes) {
  return GpuScheduler(nest, target, sizes).run();
}

}  // namespace plait::passes
