// Finds the first few items of each row without sorting the rest. A block finds the last key that it must
// keep of its tile, a digit at a time from the most significant. It then keeps the items below that key and
// the earliest that equal it, in their order. So what the tiles keep is a shorter row with the same first
// items. Only the last launch sorts what it keeps.
#include <algorithm>

#include <absl/strings/str_cat.h>

#include "passes/strategies/sort/gpu/integers.h"
#include "passes/strategies/sort/gpu/methods.h"
#include "passes/strategies/sort/gpu/ranking.h"

namespace plait::passes {
namespace {

using ir::LoopKind, ir::Op;

// For so few kept items, a smaller tile still shortens a row 32 times, and counting sorts them fastest.
constexpr int64_t kFewKept = 128;

Tile full_tile(int64_t kept) { return Tile::of(kept <= kFewKept ? 256 : 512, kMaxTileSteps); }

// The items of a tile, whose words are in registers. They are at least as many as are kept.
class TileSelection {
 public:
  TileSelection(Scope& task, const Tile& tile, const RadixKeys& keys, int words)
      : task_(task), tile_(tile), keys_(keys), words_(words), scan_(task, tile.warps(), DType::i32) {}

  // Their positions are their places in the tile. It ends with a barrier.
  void keep_first(int64_t kept, const ItemMemory& destination) const {
    const State threshold = find_threshold(kept);
    compact(threshold[0], threshold[1], destination);
    task_.add(ir::Barrier{});
  }

 private:
  ValueId word_at(const Scope& scope, const Expr& step) const { return scope.load({words_, step, {}}, 1); }

  // The last key to keep, and how many items with that key are kept.
  State find_threshold(int64_t kept) const {
    const int counts = add_shared(task_, DType::i32, kBins);
    const int found = add_shared(task_, DType::i32, 2);
    const std::vector<ir::Access> bins = tile_.own_bins(task_, counts);
    const ValueId zero = integer_constant(task_, 0);
    for (const ir::Access& bin : bins) task_.add(ir::Store{bin, zero});
    task_.add(ir::Barrier{});

    // The state is the key's digits so far, how many items that have them are wanted, and a mask of their
    // bits.
    const auto find_digit = [&](Scope& scope, const Expr& round, const State& state) {
      const Expr digit = keys_.digits() - 1 - round;
      const ValueId wanted = state[1];
      tile_.for_each_step(scope, [&](Scope& inner, const Expr& step) {
        const ValueId word = word_at(inner, step);
        const ValueId leading = inner.compute(Op::bit_and, {keys_.key_of(inner, word), state[2]});
        add_atomically(inner,
                       {.memory = counts,
                        .offset = keys_.digit_of(inner, word, digit),
                        .mask = inner.compute(Op::equal, {leading, state[0]})},
                       integer_constant(inner, 1));
      });
      scope.add(ir::Barrier{});
      State sizes;
      for (const ir::Access& bin : bins) {
        sizes.push_back(scope.load(bin, 1));
        scope.add(ir::Store{bin, zero});
      }
      const State starts = scan_.sums_before(scope, sizes);
      for (size_t k = 0; k < bins.size(); ++k) {
        const ValueId left = scope.compute(Op::sub, {wanted, starts[k]});
        const ValueId has_the_last = scope.compute(
            Op::bit_and,
            {scope.compute(Op::less, {zero, left}), scope.compute(Op::less_equal, {left, sizes[k]})});
        scope.add(ir::Store{{.memory = found, .mask = has_the_last}, scope.index(bins[k].index, DType::i32)});
        scope.add(ir::Store{{.memory = found, .index = 1, .mask = has_the_last}, left});
      }
      scope.add(ir::Barrier{});
      const auto with_digit = [&](ValueId key, ValueId value) {
        const ValueId bits = cast_to(scope, value, keys_.dtype());
        return scope.compute(Op::bit_or,
                             {key, scope.compute(Op::shift_left, {bits, keys_.shift_of(scope, digit)})});
      };
      return State{with_digit(state[0], scope.load({found, 0, {}}, 1)), scope.load({found, 1, {}}, 1),
                   with_digit(state[2], integer_constant(scope, kBins - 1))};
    };
    const ValueId none = integer_constant(task_, 0, keys_.dtype());
    return task_.loop(LoopKind::serial, 0, keys_.digits(), {none, integer_constant(task_, kept), none},
                      find_digit);
  }

  void compact(ValueId threshold, ValueId ties, const ItemMemory& destination) const {
    const auto compared = [&](Scope& scope, Op op, const Expr& step) {
      return scope.compute(op, {keys_.key_of(scope, word_at(scope, step)), threshold});
    };
    // One sum counts the keys below the threshold in its high half, and those that equal it in its low half.
    constexpr int64_t kHalfBits = 16;
    const auto tally = [&](Scope& scope, const Expr& step, const State& sum) {
      const ValueId one =
          scope.select(compared(scope, Op::less, step), integer_constant(scope, int64_t{1} << kHalfBits),
                       cast_to(scope, compared(scope, Op::equal, step), DType::i32));
      return State{scope.compute(Op::add, {sum[0], one})};
    };
    const ValueId own = tile_.fold_steps(task_, {integer_constant(task_, 0)}, tally)[0];
    const ValueId earlier_warps = read_lane(task_, scan_.sum_before(task_, own), 0);
    const State first = {with_constant(task_, Op::shift_right, earlier_warps, kHalfBits),
                         with_constant(task_, Op::bit_and, earlier_warps, (int64_t{1} << kHalfBits) - 1)};

    tile_.fold_steps(task_, first, [&](Scope& scope, const Expr& step, const State& passed) {
      const State holds = {compared(scope, Op::less, step), compared(scope, Op::equal, step)};
      State before;
      State next;
      for (size_t k = 0; k < holds.size(); ++k) {
        const ValueId votes = warp_vote(scope, holds[k]);
        before.push_back(scope.compute(Op::add, {passed[k], count_earlier_votes(scope, votes)}));
        next.push_back(scope.compute(Op::add, {passed[k], count_votes(scope, votes)}));
      }
      const ValueId is_kept_tie =
          scope.compute(Op::bit_and, {holds[1], scope.compute(Op::less, {before[1], ties})});
      destination.store(
          scope,
          {.offset = scope.compute(Op::add, {before[0], scope.compute(Op::minimum, {before[1], ties})}),
           .mask = scope.compute(Op::bit_or, {holds[0], is_kept_tie})},
          {word_at(scope, step), scope.index(tile_.place(scope, step), DType::i32)});
      return next;
    });
  }

  Scope& task_;
  const Tile& tile_;
  const RadixKeys& keys_;
  int words_;
  BlockScan scan_;
};

// Rows of items that earlier launches have kept, one after the other. They may end in fillers.
struct Candidates {
  Expr start;
  Expr length;
};

struct Round {
  Expr rows;
  std::optional<Candidates> from;  // or else the operand
  std::optional<Expr> to;          // where its candidates start, unless it gives the result
  int64_t longest = 0;             // of the rows that it reads, if it does give the result
};

class SelectionLaunch {
 public:
  // `candidates` are the nest's memories for those of all rounds.
  SelectionLaunch(GpuSort& sort, int64_t kept, const Round& round, const std::vector<int>& candidates)
      : sort_(sort),
        keys_(sort.keys),
        kept_(kept),
        round_(round),
        kernel_(sort, {.reads_operand = !round.from, .writes_result = !round.to}),
        candidates_(kernel_.arguments(candidates, round.to.has_value())),
        length_(round.from ? passed(round.from->length) : sort.length()),
        from_(passed(round.from ? round.from->start : 0)),
        to_(passed(round.to.value_or(0))),
        tile_(full_tile(kept)) {
    const int64_t longest = length_.as_constant().value_or(round.longest);
    // Steps that may be skipped would need more registers than a large block has.
    if (!round.to) tile_ = Tile::covering(std::max(longest, kept), tile_.capacity(), tile_.threads);
  }

  void add() && {
    const Expr tiles = round_.to ? ceil_div(length_, tile_.capacity()) : 1;
    kernel_.for_each_block(passed(round_.rows) * tiles, tile_.threads, [&](Scope& task, const Expr& number) {
      row_ = task.bounds().simplify(floor_div(number, tiles));
      begin_ = task.bounds().simplify(mod(number, tiles)) * tile_.capacity();
      const Tile few = Tile::of(tile_.threads, static_cast<int>((kept_ + tile_.threads - 1) / tile_.threads));
      const ItemMemory chosen = add_shared_items(task, keys_, DType::u16, few.capacity());
      TileSelection(task, tile_, keys_, read_words(task)).keep_first(kept_, chosen);
      if (round_.to) return store_candidates(task, few, chosen, to_ + number * kept_);
      if (kept_ <= kFewKept) return store_by_counting(task, few, chosen);
      store_by_radix_sort(task, few, chosen);
    });

    const Expr length = round_.from ? round_.from->length : sort_.length();
    const int item_bytes = keys_.digits() + (keys_.has_positions() ? byte_size(sort_.position_dtype) : 0);
    std::move(kernel_).add_launch(
        {.name = "select",
         .schedule = round_.to
                         ? absl::StrCat("a radix selection of ", kept_, " in each tile of ", tile_.capacity())
                         : absl::StrCat("a radix selection of ", kept_, " in each row, which it sorts"),
         .items = round_.rows * length,
         .cost = kCostOfAPass,
         .bytes_read = round_.from ? round_.rows * length * keys_.digits() : 0,
         .bytes_written = round_.rows * (round_.to ? ceil_div(length, tile_.capacity()) * kept_ * item_bytes
                                                   : sort_.count * byte_size(sort_.result_dtype))});
  }

 private:
  // The rounds for a length that is not known share their kernels.
  Expr passed(const Expr& value) { return value.is_constant() ? value : kernel_.parameter(value); }
  Expr first_candidate() const { return from_ + row_ * length_ + begin_; }

  int read_words(Scope& task) {
    if (!round_.from) {
      kernel_.enter_row(task, row_);
      return kernel_.read_tile(task, tile_, begin_);
    }
    const int words = tile_.add_registers(task, keys_.dtype());
    task.repeat(LoopKind::unrolled, 0, tile_.max_steps, [&](Scope& scope, const Expr& step) {
      const Expr place = tile_.place(scope, step);
      const Conditions inside = {length_ - 1 - begin_ - place};
      const ValueId word = scope.load({candidates_.parts[0], first_candidate() + place, inside}, 1);
      scope.add(
          ir::Store{{words, step, {}}, scope.select(scope.predicate(inside), word, keys_.filler(scope))});
    });
    return words;
  }

  // A chosen item, with its position in the operand's row. Unless the conditions hold, it is of no use.
  State item_at(const Scope& scope, const ItemMemory& chosen, const Expr& slot,
                const Conditions& exists) const {
    State item = chosen.load(scope, {.index = slot, .conditions = exists});
    if (!keys_.has_positions()) return item;
    const DType dtype = sort_.position_dtype;
    const ValueId place = cast_to(scope, item[1], dtype);
    item[1] =
        !round_.from
            ? scope.compute(Op::add, {place, scope.index(begin_, dtype)})
            : scope.load({.memory = candidates_.parts[1],
                          .index = first_candidate(),
                          .conditions = exists,
                          .offset = place,
                          .mask = scope.compute(Op::less, {place, scope.index(length_ - begin_, dtype)})},
                         1);
    return item;
  }

  void store_candidates(Scope& task, const Tile& few, const ItemMemory& chosen, const Expr& start) const {
    few.for_each_step(task, [&](Scope& scope, const Expr& step) {
      const Expr slot = few.place(scope, step);
      const Conditions exists = {kept_ - 1 - slot};
      candidates_.store(scope, {.index = start + slot, .conditions = exists},
                        item_at(scope, chosen, slot, exists));
    });
  }

  void store_by_counting(Scope& task, const Tile& few, const ItemMemory& chosen) const {
    few.for_each_step(task, [&](Scope& scope, const Expr& step) {
      const Expr slot = step * few.threads + scope.thread_number;
      // Only the threads that have an item take this loop's one iteration.
      scope.repeat(LoopKind::serial, 0, min(kept_ - slot, 1), [&](Scope& own, const Expr& /*once*/) {
        const State item = item_at(own, chosen, slot, {});
        const ValueId rank = rank_by_counting(own, kept_, slot, [&](Scope& inner, const Expr& other) {
          return keys_.key_of(inner, inner.load({chosen.parts[0], other, {}}, 1));
        });
        const ValueId is_wanted = own.compute(Op::less, {rank, own.index(sort_.count, DType::i32)});
        kernel_.store_result(own, {.index = row_ * sort_.count, .offset = rank, .mask = is_wanted}, item);
      });
    });
  }

  void store_by_radix_sort(Scope& task, const Tile& few, const ItemMemory& chosen) const {
    few.for_each_step(task, [&](Scope& scope, const Expr& step) {
      const Expr slot = few.place(scope, step);
      chosen.store(scope, {.index = slot, .conditions = {slot - kept_}},
                   {keys_.filler(scope), integer_constant(scope, 0)});
    });
    radix_sort_in_block(task, few, keys_, chosen);
    few.for_each_step(task, [&](Scope& scope, const Expr& step) {
      const Expr slot = few.place(scope, step);
      const Conditions is_wanted = {sort_.count - 1 - slot};
      kernel_.store_result(scope, {.index = row_ * sort_.count + slot, .conditions = is_wanted},
                           item_at(scope, chosen, slot, is_wanted));
    });
  }

  GpuSort& sort_;
  const RadixKeys& keys_;
  int64_t kept_;
  const Round& round_;
  SortKernel kernel_;
  ItemMemory candidates_;
  Expr length_;  // of the rows that it reads
  Expr from_;
  Expr to_;
  Tile tile_;
  Expr row_;  // of the block's task
  Expr begin_;
};

}  // namespace

int64_t selection_tile(int64_t kept) { return full_tile(kept).capacity(); }

void add_block_selection(GpuSort& sort, const Expr& rows, int64_t kept, int64_t longest) {
  SelectionLaunch(sort, kept, {.rows = rows, .longest = longest}, {}).add();
}

// There are rounds enough for the longest row that the plan serves. One that finds a single tile has no
// tasks, so the last finds its candidates by which of them had.
void add_selection(GpuSort& sort, const Expr& rows, int64_t kept) {
  const int64_t tile = selection_tile(kept);
  const auto shortened = [&](const Expr& length) { return ceil_div(length, tile) * kept; };
  std::vector<Round> rounds = {{.rows = rows, .to = 0}};
  Candidates latest = {0, shortened(sort.length())};
  Candidates last = latest;
  for (Expr longest = shortened(kLongestSortedRow);
       longest.constant_term() > tile && !sort.request.sizes.is_at_most(latest.length, tile);
       longest = shortened(longest)) {
    const Expr is_needed = min(max(latest.length - tile, 0), 1);
    const Candidates next = {latest.start + rows * latest.length, shortened(latest.length)};
    rounds.push_back({rows * is_needed, latest, next.start});
    last = {last.start + is_needed * rows * latest.length,
            last.length + is_needed * (next.length - latest.length)};
    latest = next;
  }
  rounds.push_back({.rows = rows, .from = last, .longest = tile});
  const std::vector<int> candidates = sort.add_temporary_items(latest.start + rows * latest.length);
  for (const Round& round : rounds) SelectionLaunch(sort, kept, round, candidates).add();
}

}  // namespace plait::passes
