// A least-significant-digit radix sort of long rows that moves each item once for each digit, after Adinets
// and Merrill's Onesweep. One launch computes the operand and counts the bins of all digits, which tells
// where each bin starts in its row. In each pass, a block then orders one tile, and learns from the tiles
// before it how much of each bin they fill, by decoupled look-back.
#include <algorithm>
#include <array>

#include <absl/strings/str_cat.h>

#include "passes/strategies/sort/gpu/integers.h"
#include "passes/strategies/sort/gpu/methods.h"
#include "passes/strategies/sort/gpu/ranking.h"

namespace plait::passes {
namespace {

using ir::LoopKind, ir::Op;

// A block has a thread for each bin. Its items leave room for the counters in any GPU's shared memory.
constexpr int64_t kMaxItemBytes = int64_t{40} << 10;

// For each bin, a tile tells the later ones of its row what it knows, in one word, so no fence is needed:
//   0        nothing yet;
//   -1 - n   the tile has n items;
//   1 + n    it and all tiles before it have n.
// Gives the items of the tiles before this one. `words` is the thread's word of the row's first tile.
ValueId look_back(Scope& task, ir::Access words, ValueId tile, DType dtype) {
  const ValueId zero = integer_constant(task, 0, dtype);
  const auto read_one = [&](Scope& scope, const Expr& /*none*/, const State& state) {
    const ValueId unread = state[1];  // tiles
    words.offset = with_constant(scope, Op::mul, with_constant(scope, Op::sub, unread, 1), kBins);
    const ValueId word = scope.load(words, 1);
    const ValueId items = with_constant(scope, Op::sub, scope.compute(Op::abs, {word}), 1);
    const ValueId is_partial = scope.compute(Op::less, {word, zero});
    const ValueId left = scope.select(scope.compute(Op::less, {zero, word}), zero,
                                      scope.compute(Op::sub, {unread, cast_to(scope, is_partial, dtype)}));
    return State{scope.compute(Op::less, {zero, left}), left,
                 scope.compute(Op::add, {state[2], scope.compute(Op::maximum, {items, zero})})};
  };
  return task.loop(LoopKind::conditional, 0, 0, {task.compute(Op::less, {zero, tile}), tile, zero},
                   read_one)[2];
}

class Onesweep {
 public:
  Onesweep(GpuSort& sort, const Expr& rows)
      : sort_(sort),
        keys_(sort.keys),
        rows_(rows),
        items_(rows * sort.length()),
        tile_(choose_tile()),
        totals_(sort.add_temporary(sort.position_dtype, rows * totals_pitch())),
        progress_(sort.add_temporary(sort.position_dtype, 2 * rows * tiles_in(sort.length()) * kBins)) {
    // The first pass reads no positions, and the last writes only the result.
    for (int turn = 0; turn < std::min(keys_.digits(), 2); ++turn) {
      const bool needs_positions = turn == 1 || keys_.digits() > 2;
      buffers_.at(turn) = needs_positions ? sort.add_temporary_items(items_)
                                          : std::vector{sort.add_temporary(keys_.dtype(), items_)};
    }
  }

  void add_launches() {
    clear_totals();
    count_bins();
    for (int digit = 0; digit < keys_.digits(); ++digit) add_pass(digit);
  }

 private:
  int item_bytes() const {
    return keys_.digits() + (keys_.has_positions() ? byte_size(sort_.position_dtype) : 0);
  }

  // If the length is known, the fewest tiles share it evenly.
  Tile choose_tile() const {
    const int64_t most = std::min<int64_t>(kMaxTileSteps, kMaxItemBytes / item_bytes() / kBins);
    const Expr even = ceil_div(sort_.length(), ceil_div(sort_.length(), most * kBins) * kBins);
    return Tile::of(kBins, static_cast<int>(even.as_constant().value_or(most)));
  }
  Expr tiles_in(const Expr& length) const { return ceil_div(length, tile_.capacity()); }

  // A row's totals are the sizes of each digit's bins, and then a counter of tickets for each digit.
  int totals_pitch() const { return keys_.digits() * (kBins + 1); }

  void clear_totals() {
    SortKernel kernel(sort_, {});
    const int totals = kernel.argument(totals_, true);
    const Expr words = rows_ * totals_pitch();
    const Expr count = kernel.parameter(words);
    kernel.for_each_block(ceil_div(count, kBins), kBins, [&](Scope& task, const Expr& number) {
      const Expr index = number * kBins + task.thread_number;
      task.add(
          ir::Store{{totals, index, {count - 1 - index}}, integer_constant(task, 0, sort_.position_dtype)});
    });
    std::move(kernel).add_launch({.name = "sort_clear",
                                  .schedule = "clears the counters of a radix sort",
                                  .items = words,
                                  .bytes_written = words * byte_size(sort_.position_dtype)});
  }

  // Passes use the two halves of the words of progress in turn, and each launch clears the next one's.
  static Expr progress_index(const Scope& task, const Expr& digit, const Expr& tasks, const Expr& number) {
    return (mod(digit, 2) * tasks + number) * kBins + task.thread_number;
  }
  void clear_progress(Scope& task, int memory, const Expr& digit, const Expr& tasks,
                      const Expr& number) const {
    task.add(ir::Store{{memory, progress_index(task, digit, tasks, number), {}},
                       integer_constant(task, 0, sort_.position_dtype)});
  }

  void count_bins() {
    SortKernel kernel(sort_, {.reads_operand = true});
    const int stored = kernel.argument(buffers_[0][0], true);
    const int totals = kernel.argument(totals_, true);
    const int progress = kernel.argument(progress_, true);
    const Expr& length = sort_.length();
    const Expr tiles = tiles_in(length);
    kernel.for_each_block(rows_ * tiles, tile_.threads, [&](Scope& task, const Expr& number) {
      const Expr row = task.bounds().simplify(floor_div(number, tiles));
      const Expr begin = task.bounds().simplify(mod(number, tiles)) * tile_.capacity();
      const int counts = add_shared(task, DType::i32, int64_t{keys_.digits()} * kBins);
      kernel.enter_row(task, row);
      const int words = kernel.read_tile(task, tile_, begin);
      clear_progress(task, progress, 0, rows_ * tiles, number);
      for (int digit = 0; digit < keys_.digits(); ++digit)
        task.add(ir::Store{{counts, task.thread_number + digit * kBins, {}}, integer_constant(task, 0)});
      task.add(ir::Barrier{});

      tile_.for_each_step(task, [&](Scope& scope, const Expr& step) {
        const Expr position = begin + tile_.place(scope, step);
        const Conditions inside = {length - 1 - position};
        const ValueId word = scope.load({words, step, {}}, 1);
        scope.add(ir::Store{{stored, row * length + position, inside}, word});
        // Fillers count too. They are in the last bin, whose size decides no start.
        for (int digit = 0; digit < keys_.digits(); ++digit) {
          add_atomically(
              scope, {.memory = counts, .index = digit * kBins, .offset = keys_.digit_of(scope, word, digit)},
              integer_constant(scope, 1));
        }
      });
      task.add(ir::Barrier{});
      for (int digit = 0; digit < keys_.digits(); ++digit) {
        const Expr bin = task.thread_number + digit * kBins;
        const ValueId count = cast_to(task, task.load({counts, bin, {}}, 1), sort_.position_dtype);
        add_atomically(task,
                       {.memory = totals,
                        .index = row * totals_pitch() + bin,
                        .mask = with_constant(task, Op::not_equal, count, 0)},
                       count);
      }
    });
    std::move(kernel).add_launch({.name = "sort_histogram",
                                  .schedule = "counts the digits for a radix sort",
                                  .items = items_,
                                  .cost = 4 * keys_.digits(),
                                  .bytes_written = items_ * keys_.digits()});
  }

  // What the kernel of a pass is given.
  struct Pass {
    Expr digit;
    Expr length;
    Expr tasks;
    ItemMemory from;
    int totals = 0;
    int progress = 0;
  };
  // A block's part of a row. All have the positions' dtype.
  struct Claim {
    Expr row;
    ValueId tile;
    ValueId begin;
    ValueId items;      // from there to the end of the row
    ValueId bin_start;  // of the thread's bin, in the row
  };

  // Tiles go to blocks in the order in which these ask. So a block waits only for blocks that are running,
  // however the GPU schedules them.
  Claim claim_tile(Scope& task, const Pass& pass, const Expr& number) const {
    const DType dtype = sort_.position_dtype;
    const Expr row = floor_div(number, tiles_in(pass.length));
    const Expr totals = row * totals_pitch();
    const Conditions is_first = {-task.thread_number};
    const int ticket = add_shared(task, dtype, 1);
    const ValueId bin_size =
        task.load({pass.totals, totals + pass.digit * kBins + task.thread_number, {}}, 1);
    const ValueId taken =
        add_atomically(task, {pass.totals, totals + keys_.digits() * kBins + pass.digit, is_first},
                       integer_constant(task, 1, dtype));
    task.add(ir::Store{{ticket, 0, is_first}, taken});
    const ValueId bin_start = BlockScan(task, tile_.warps(), dtype).sum_before(task, bin_size);
    const ValueId tile = task.load({ticket, 0, {}}, 1);  // after the scan's barrier
    const ValueId begin = with_constant(task, Op::mul, tile, tile_.capacity());
    return {row, tile, begin, task.compute(Op::sub, {task.index(pass.length, dtype), begin}), bin_start};
  }

  ValueId read_part(Scope& scope, const Pass& pass, const Claim& claim, int part, const Expr& place) const {
    const ValueId own = scope.index(place, sort_.position_dtype);
    ir::Access access{.index = claim.row * pass.length + place,
                      .offset = claim.begin,
                      .mask = scope.compute(Op::less, {own, claim.items})};
    if (part == 0) {
      access.memory = pass.from.parts[0];
      return scope.select(*access.mask, scope.load(access, 1), keys_.filler(scope));
    }
    if (pass.from.parts.size() == 1) return scope.compute(Op::add, {claim.begin, own});
    access.memory = pass.from.parts[1];
    return scope.load(access, 1);
  }

  // Leaves the tile's items in `ordered`. Gives a table of how far each bin moves from there to its place in
  // the row. Fillers stay at the end of the last tile, whose counts nothing reads.
  int order_tile(Scope& task, const Pass& pass, const Claim& claim, const ItemMemory& ordered) const {
    const DType dtype = sort_.position_dtype;
    const int shifts = add_shared(task, dtype, kBins);
    const ir::Access progress{
        .memory = pass.progress,
        .index = progress_index(task, pass.digit, pass.tasks, claim.row * tiles_in(pass.length)),
        .offset = with_constant(task, Op::mul, claim.tile, kBins),
        .is_volatile = true};
    DigitPass digit_pass(task, tile_, keys_, ordered);
    const State counts = digit_pass.count(task, pass.digit, [&](Scope& scope, int part, const Expr& place) {
      return read_part(scope, pass, claim, part, place);
    });
    const ValueId own = with_constant(task, Op::add, cast_to(task, counts[0], dtype), 1);
    task.add(ir::Store{progress, task.compute(Op::neg, {own})});
    // This gives the earlier tiles time to tell theirs.
    const ValueId start = cast_to(task, digit_pass.scatter(task, pass.digit, counts)[0], dtype);
    const ValueId earlier = look_back(task, progress, claim.tile, dtype);
    task.add(ir::Store{progress, task.compute(Op::add, {earlier, own})});
    task.add(ir::Store{{shifts, task.thread_number, {}},
                       task.compute(Op::sub, {task.compute(Op::add, {claim.bin_start, earlier}), start})});
    task.add(ir::Barrier{});
    return shifts;
  }

  void add_pass(int digit) {
    const bool is_last = digit + 1 == keys_.digits();
    SortKernel kernel(sort_, {.writes_result = is_last});
    std::vector<int> from = buffers_.at(digit % 2);
    if (digit == 0) from.resize(1);  // each item is still at its position
    // The passes that differ only in their digit share a kernel.
    Pass pass{.digit = is_last ? digit : kernel.parameter(digit),
              .length = kernel.parameter(sort_.length()),
              .from = kernel.arguments(from, false),
              .totals = kernel.argument(totals_, true),
              .progress = kernel.argument(progress_, true)};
    pass.tasks = kernel.parameter(rows_) * tiles_in(pass.length);
    const ItemMemory to = is_last ? ItemMemory() : kernel.arguments(buffers_.at(1 - digit % 2), true);
    const Expr kept = is_last && sort_.count != sort_.length() ? kernel.parameter(sort_.count) : pass.length;

    kernel.for_each_block(pass.tasks, tile_.threads, [&](Scope& task, const Expr& number) {
      const DType dtype = sort_.position_dtype;
      const ItemMemory ordered = add_shared_items(task, keys_, dtype, tile_.capacity());
      const Claim claim = claim_tile(task, pass, number);
      if (!is_last) clear_progress(task, pass.progress, pass.digit + 1, pass.tasks, number);
      const int shifts = order_tile(task, pass, claim, ordered);
      // Neighbours in a bin stay neighbours, so the stores coalesce.
      tile_.for_each_step(task, [&](Scope& scope, const Expr& step) {
        const Expr place = step * tile_.threads + scope.thread_number;
        const State item = ordered.load(scope, {.index = place});
        const ValueId own = scope.index(place, dtype);
        const ValueId shift =
            scope.load({.memory = shifts, .offset = keys_.digit_of(scope, item[0], pass.digit)}, 1);
        const ValueId position = scope.compute(Op::add, {shift, own});
        // A filler's position is past the end of the row.
        const ir::Access access{.index = claim.row * kept,
                                .offset = position,
                                .mask = scope.compute(Op::less, {position, scope.index(kept, dtype)})};
        if (is_last) return kernel.store_result(scope, access, item);
        to.store(scope, access, item);
      });
    });
    std::move(kernel).add_launch(
        {.name = "sort_pass",
         .schedule = absl::StrCat("a pass of a radix sort, in tiles of ", tile_.capacity()),
         .items = items_,
         .cost = kCostOfAPass,
         .bytes_read = items_ * (digit == 0 ? keys_.digits() : item_bytes()),
         .bytes_written =
             is_last ? rows_ * sort_.count * byte_size(sort_.result_dtype) : items_ * item_bytes()});
  }

  GpuSort& sort_;
  const RadixKeys& keys_;
  Expr rows_;
  Expr items_;  // of all rows
  Tile tile_;
  // The nest's memories.
  int totals_;
  int progress_;
  std::array<std::vector<int>, 2> buffers_;  // of items, which the passes read and write in turn
};

}  // namespace

void add_onesweep_sort(GpuSort& sort, const Expr& rows) { Onesweep(sort, rows).add_launches(); }

}  // namespace plait::passes
