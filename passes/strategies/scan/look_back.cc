#include "passes/strategies/scan/look_back.h"

#include <vector>

#include "passes/lower/chosen.h"
#include "passes/lower/indexing.h"
#include "passes/lower/loops.h"
#include "passes/strategies/scan/scan_network.h"
#include "passes/strategies/zeroed_memory.h"

namespace plait::passes {
namespace {

using ir::Literal, ir::LoopKind, ir::Op;

constexpr int kWarps = 8;
// A thread's loads, which are all under way at once.
constexpr int kStepsAlongRows = 4;
constexpr int kStepsDownColumns = 16;
// The counter has a cache line to itself, and the totals follow.
constexpr int64_t kFirstTotal = 16;
constexpr int kCostOfAnElement = 16;

// A *strip* is one row, or a warp's width of adjacent columns. It is cut into tiles, in which each warp takes
// `steps` steps.
struct Tiling {
  Tiling(const Lines& lines, const ScanSchedule& schedule, const ScanArithmetic& arithmetic, int warp_size)
      : is_along_rows(schedule.way == ScanSchedule::Way::along_lines),
        columns(is_along_rows ? 1 : warp_size),
        steps(is_along_rows ? kStepsAlongRows : kStepsDownColumns),
        step(is_along_rows ? schedule.lanes * warp_size : 1),
        group(is_along_rows ? warp_size : kWarps),
        strips(ceil_div(lines.count(lines.others()), columns)),
        tiles(ceil_div(lines.length(), int64_t{kWarps} * steps * step)),
        totals(tiles + floor_div(tiles, group - 1)) {
    for (const DType dtype : arithmetic.dtypes()) words += byte_size(dtype) > 4 ? 2 : 1;
  }

  Expr words_of_a_strip() const { return totals * (int64_t{words} * columns); }
  Expr all_words() const { return kFirstTotal + strips * words_of_a_strip(); }

  bool is_along_rows;
  int columns;
  int steps;
  int step;   // positions along the line
  int group;  // totals of one level in one of the next
  Expr strips;
  Expr tiles;     // of a strip
  Expr totals;    // of a strip, with room for all levels
  int words = 0;  // of a total
};

ValueId integer(Scope& scope, int64_t value, DType dtype) {
  return scope.constant(Literal::from_int(value, dtype));
}

// A total is published 32 bits at a time, each in a u64 that says that it is ready. Such a word is written
// and read at once, so a reader that sees the flag has the bits too, and no fence is needed.
constexpr int64_t kIsReady = int64_t{1} << 32;

DType bits_of(DType dtype) { return byte_size(dtype) > 4 ? DType::u64 : DType::u32; }

State to_words(Scope& scope, const State& total) {
  State words;
  const auto add = [&](ValueId bits) {
    const ValueId low = scope.compute(Op::cast, DType::u64, {scope.compute(Op::cast, DType::u32, {bits})});
    words.push_back(scope.compute(Op::bit_or, {low, integer(scope, kIsReady, DType::u64)}));
  };
  for (const ValueId component : total) {
    const DType dtype = scope.type_of(component).dtype;
    const ValueId bits = scope.compute(is_float(dtype) ? Op::bitcast : Op::cast, bits_of(dtype), {component});
    add(bits);
    if (byte_size(dtype) > 4) add(scope.compute(Op::shift_right, {bits, integer(scope, 32, DType::u64)}));
  }
  return words;
}

State from_words(Scope& scope, std::span<const ValueId> words, std::span<const DType> dtypes) {
  State total;
  auto word = words.begin();
  for (const DType dtype : dtypes) {
    ValueId bits = scope.compute(Op::cast, DType::u32, {*word++});
    if (byte_size(dtype) > 4) {
      const ValueId high = scope.compute(Op::shift_left, {*word++, integer(scope, 32, DType::u64)});
      bits = scope.compute(Op::bit_or, {high, scope.compute(Op::cast, DType::u64, {bits})});
    }
    total.push_back(scope.compute(is_float(dtype) ? Op::bitcast : Op::cast, dtype, {bits}));
  }
  return total;
}

class LookBackKernel {
 public:
  // The last of the nest's memories has the counter and the totals.
  LookBackKernel(const Lines& lines, const ScanArithmetic& arithmetic, const Tiling& tiling, int lanes,
                 const Request& request)
      : lines_(lines),
        arithmetic_(arithmetic),
        tiling_(tiling),
        lanes_(lanes),
        target_(request.target),
        operand_(lines.nest),
        values_(operand_, result_, request.sizes),
        words_(declare_argument(result_, static_cast<int>(lines.nest.memories.size()) - 1,
                                lines.nest.memories.back(), true)) {
    if (request.sizes.is_at_most(tiling.all_words(), int64_t{1} << 30))
      result_.kernel.index_dtype = narrowest_index_dtype(lines.nest, target_, request.sizes);
  }

  LoweredNest run() && {
    Scope root(result_.kernel, target_);
    root.enter_nest(lines_.nest.extents);
    result_.tasks = tiling_.strips * tiling_.tiles;
    for_each_task(
        root, result_.tasks, kWarps * target_.warp_size, 1, [&](Scope& thread, const Expr& /*task*/) {
          with_index_of(thread, take_ticket(thread), result_.tasks, {},
                        [&](Scope& scope, const Expr& ticket) {
                          // Successive tickets go to adjacent memory.
                          const Expr& fastest = tiling_.is_along_rows ? tiling_.tiles : tiling_.strips;
                          strip_ = scope.bounds().simplify(floor_div(ticket, fastest));
                          tile_ = scope.bounds().simplify(mod(ticket, fastest));
                          if (!tiling_.is_along_rows) std::swap(strip_, tile_);
                          scan_tile(scope);
                          return State();
                        });
        });
    return std::move(result_);
  }

 private:
  // Where a block stands in one level of the tree.
  struct Level {
    ValueId first;               // the place of the level's first total, among the strip's
    ValueId count;               // of its totals
    ValueId number;              // of the one that covers this tile
    ValueId publishes;           // whether this tile is the last that it covers
    State total;                 // of all that it covers, if so
    std::vector<State> running;  // for each step, from the start of what it covers

    State flattened() const {
      State all = {first, count, number, publishes};
      all.insert(all.end(), total.begin(), total.end());
      for (const State& step : running) all.insert(all.end(), step.begin(), step.end());
      return all;
    }
    static Level from(const State& all, std::ptrdiff_t components) {
      auto next = all.begin() + 4;
      Level level{all[0], all[1], all[2], all[3], State(next, next + components), {}};
      for (next += components; next != all.end(); next += components)
        level.running.emplace_back(next, next + components);
      return level;
    }
  };

  DType index_dtype() const { return result_.kernel.index_dtype; }
  Expr column(const Scope& scope) const { return scope.thread({tiling_.columns, 1}); }
  // Of the group: the one that this thread waits for. It may be past the group's end.
  Expr member(const Scope& scope) const {
    return scope.bounds().simplify(floor_div(scope.thread_number, tiling_.columns));
  }

  // The barrier here also parts a task's use of all shared memory from that of the block's previous task.
  ValueId take_ticket(Scope& thread) {
    const int shared = thread.add_shared_memory(index_dtype(), 1, shared_bytes_);
    const Conditions is_first = {-thread.thread_number};
    const ValueId ticket = thread.add_value({DType::u64});
    thread.add(ir::Atomic{ticket, Op::add, {words_, 0, is_first}, integer(thread, 1, DType::u64)});
    thread.add(ir::Store{{shared, 0, is_first}, thread.compute(Op::cast, index_dtype(), {ticket})});
    thread.add(ir::Barrier{});
    return thread.load({shared, 0, {}}, 1);
  }

  // Lanes past the end of a line hold anything, but they come after every result.
  void for_each_step(Scope& scope, absl::FunctionRef<void(Scope&, int step)> body) const {
    const Expr warp = tile_ * kWarps + scope.thread({kWarps, target_.warp_size});
    const Expr in_step = tiling_.is_along_rows ? scope.thread({target_.warp_size, 1}) * lanes_ : 0;
    for (int step = 0; step < tiling_.steps; ++step) {
      scope.nest([&](Scope& inner) {
        const Expr first = (warp * tiling_.steps + step) * tiling_.step + in_step;
        const Expr position = first + lane_among(lanes_);
        Conditions inside = {lines_.length() - 1 -
                             (is_multiple_of(lines_.length(), lanes_) ? first : position)};
        if (!tiling_.is_along_rows) inside.push_back(lines_.count(lines_.others()) - 1 - line(inner));
        inner.bind(lines_.along, position, lanes_, inside);
        body(inner, step);
      });
    }
  }

  Expr line(const Scope& scope) const { return strip_ * tiling_.columns + column(scope); }

  void scan_tile(Scope& scope) {
    bind_position(scope, lines_, lines_.others(),
                  tiling_.is_along_rows ? strip_ : min(line(scope), lines_.count(lines_.others()) - 1));
    State elements;
    for_each_step(scope, [&](Scope& inner, int /*step*/) {
      elements.push_back(inner.widen(values_.evaluate(inner, lines_.operand), lanes_));
    });
    const Level top = climb_tree(scope, scan_in_block(scope, elements));
    for_each_step(scope, [&](Scope& inner, int step) {
      const ValueId result = arithmetic_.to_element(inner, top.running[step]);
      values_.emit_stores(inner, all_stores(lines_.nest).stores, State(lines_.nest.stores.size(), result));
    });
  }

  Level scan_in_block(Scope& scope, const State& elements) {
    std::vector<State> running;
    State total = arithmetic_.identity(scope);
    for (const ValueId element : elements) {
      const Scanned part =
          scan_vectors(scope, arithmetic_, element, tiling_.is_along_rows ? target_.warp_size : 1);
      const State own = arithmetic_.widened(scope, arithmetic_.settled(scope, part.running));
      running.push_back(arithmetic_.combine(scope, total, own));
      total = arithmetic_.accumulate(scope, total, part.total);
    }
    const Scanned warps = scan_warp_totals(scope, arithmetic_, total, kWarps, tiling_.columns, shared_bytes_);
    for (State& step : running) step = arithmetic_.combine(scope, warps.running, step);
    return {.first = integer(scope, 0, index_dtype()),
            .count = scope.index(tiling_.tiles, index_dtype()),
            .number = scope.index(tile_, index_dtype()),
            .publishes = integer(scope, 1, DType::boolean),
            .total = arithmetic_.settled(scope, warps.total),
            .running = std::move(running)};
  }

  // The digits of the last tile's number, with the group as their base.
  Expr level_count() const {
    Expr levels;
    for (int64_t span = 1; span < int64_t{1} << (index_dtype() == DType::i32 ? 24 : 48);
         span *= tiling_.group)
      levels = levels + min(floor_div(max(tiling_.tiles - 1, 0), span), 1);
    return levels;
  }

  Level climb_tree(Scope& scope, const Level& bottom) {
    const auto components = std::ssize(bottom.total);
    const StateMemories shared =
        add_shared_states(scope, bottom.total, tiling_.group * tiling_.columns, shared_bytes_);
    const auto climb = [&](Scope& inner, const Expr& /*level*/, const State& current) {
      return climb_level(inner, Level::from(current, components), shared).flattened();
    };
    return Level::from(scope.loop(LoopKind::serial, 0, level_count(), bottom.flattened(), climb), components);
  }

  Level climb_level(Scope& scope, Level level, const StateMemories& shared) const {
    const ValueId group = integer(scope, tiling_.group, index_dtype());
    const ValueId own = scope.compute(Op::add, {level.first, level.number});
    const ValueId rank = scope.compute(Op::mod, {level.number, group});
    publish(scope, own, level.total, level.publishes);

    const ValueId other = scope.index(member(scope), index_dtype());
    const ValueId place = scope.compute(Op::add, {scope.compute(Op::sub, {own, rank}), other});
    const State theirs = wait_for(scope, place, scope.compute(Op::less, {other, rank}));
    const State before = combine_members(scope, theirs, shared);

    for (State& step : level.running) step = arithmetic_.combine(scope, before, step);
    const ValueId is_last =
        scope.compute(Op::equal, {rank, integer(scope, tiling_.group - 1, index_dtype())});
    return {.first = scope.compute(Op::add, {level.first, level.count}),
            .count = scope.compute(Op::floor_div, {level.count, group}),
            .number = scope.compute(Op::floor_div, {level.number, group}),
            .publishes = scope.compute(Op::bit_and, {level.publishes, is_last}),
            .total = arithmetic_.accumulate(scope, before, level.total),
            .running = std::move(level.running)};
  }

  ir::Access word_at(Scope& scope, ValueId place, int word) const {
    const ValueId stride = integer(scope, int64_t{tiling_.words} * tiling_.columns, index_dtype());
    return {
        .memory = words_,
        .index = kFirstTotal + strip_ * tiling_.words_of_a_strip() + word * tiling_.columns + column(scope),
        .offset = scope.compute(Op::mul, {place, stride}),
        .is_volatile = true};
  }

  void publish(Scope& scope, ValueId place, const State& total, ValueId is_wanted) const {
    const State words = to_words(scope, total);
    for (int word = 0; word < tiling_.words; ++word) {
      ir::Access access = word_at(scope, place, word);
      access.conditions = {-member(scope)};
      access.mask = is_wanted;
      scope.add(ir::Store{std::move(access), words[word]});
    }
  }

  // Gives the identity to a thread that wants no total.
  State wait_for(Scope& scope, ValueId place, ValueId is_wanted) const {
    const ValueId zero = integer(scope, 0, DType::u64);
    State initial(tiling_.words + 1, zero);
    initial[0] = is_wanted;
    const State last =
        scope.write_loop(LoopKind::conditional, 0, 0, initial, [&](Scope& inner, const Expr&, const State&) {
          State next = {integer(inner, 0, DType::boolean)};
          for (int word = 0; word < tiling_.words; ++word) {
            next.push_back(inner.load(word_at(inner, place, word), 1));
            next[0] = inner.compute(Op::bit_or, {next[0], inner.compute(Op::equal, {next.back(), zero})});
          }
          return next;
        });
    const State total = from_words(scope, std::span(last).subspan(1), arithmetic_.dtypes());
    return select_state(scope, is_wanted, total, arithmetic_.identity(scope));
  }

  // From the first to the last, so that the next tile's result is this one's combined with this tile's total.
  State combine_members(Scope& scope, const State& theirs, const StateMemories& shared) const {
    const Conditions is_member = scope.bounds().simplify(Conditions{tiling_.group - 1 - member(scope)});
    store_state(scope, shared, {0, scope.thread_number, is_member}, theirs, 1);
    scope.add(ir::Barrier{});
    State all = load_state(scope, shared, {0, column(scope), {}}, 1);
    for (int other = 1; other < tiling_.group - 1; ++other) {
      const ir::Access place{0, other * tiling_.columns + column(scope), {}};
      all = arithmetic_.combine(scope, all, load_state(scope, shared, place, 1));
    }
    scope.add(ir::Barrier{});  // before the next level stores there
    return arithmetic_.settled(scope, all);
  }

  const Lines& lines_;
  const ScanArithmetic& arithmetic_;
  const Tiling& tiling_;
  int lanes_;
  const ir::Target& target_;
  LoweredNest result_;
  ir::Schedule operand_;  // it has no tree: this class opens the loops
  Values values_;
  int words_;  // the kernel's memory with the counter and the totals
  int64_t shared_bytes_ = 0;
  // Of the block's ticket.
  Expr strip_;
  Expr tile_;
};

}  // namespace

ir::Launch& add_scan_with_look_back(NestPlan& plan, const Lines& lines, ir::Combiner combiner,
                                    const ScanSchedule& schedule, const Request& request) {
  const ScanArithmetic arithmetic(combiner, lines.nest.values[lines.operand].dtype);
  const Tiling tiling(lines, schedule, arithmetic, request.target.warp_size);
  add_zeroed_memory(plan, DType::u64, tiling.all_words(), request,
                    "the blocks of a long scan pass their totals through memory that starts clear");
  Lines with_totals = lines;
  with_totals.nest.memories = plan.memories;
  LoweredNest lowered = LookBackKernel(with_totals, arithmetic, tiling, schedule.lanes, request).run();
  return add_launch_over(plan, lines, std::move(lowered), "scan_" + std::string(name(combiner)),
                         kCostOfAnElement);
}

}  // namespace plait::passes
