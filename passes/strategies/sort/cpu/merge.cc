#include "passes/strategies/sort/cpu/merge.h"

#include <array>
#include <bit>

#include <absl/strings/str_cat.h>

#include "passes/lower/loops.h"
#include "passes/strategies/sort/cpu/counters.h"
#include "passes/strategies/sort/cpu/window.h"

namespace plait::passes {
namespace {

using ir::LoopKind, ir::Op;

// Of merging a byte of an item once, in additions.
constexpr int kCostOfAByte = 4;

class MergeKernel {
 public:
  enum Argument : uint8_t {
    kRows,
    kSlots,  // in a row
    kKept,   // in a slot, at first
    kCount,  // of a row's results
    kResultStride,
    kWidth,
    kGroup,
    kGroups,  // in a row
    kSegment,
    kSegments,  // in a group
    kHalf,
    kFinishes,  // 1 or 0
    kArgumentCount,
  };

  MergeKernel(const SortedRows& rows, const SortedRuns& runs)
      : runs_(runs), stride_(rows.stride(rows.lines.along) == 1 ? Expr(1) : given(kResultStride)) {
    for (const int memory : runs.memories)
      declare_argument(lowered_, memory, rows.lines.nest.memories[memory], true);
    results_ = rows.declare_results(lowered_);
  }

  LoweredNest run(const ir::Target& target) && {
    Scope root(lowered_.kernel, target);
    lowered_.tasks = given(kRows) * given(kGroups) * given(kSegments);
    for_each_task(root, lowered_.tasks, 1, 1, [&](Scope& task, const Expr& number) {
      const Expr group = floor_div(number, given(kSegments));
      row_ = floor_div(group, given(kGroups));
      first_slot_ = mod(group, given(kGroups)) * given(kGroup);
      begin_ = mod(number, given(kSegments)) * given(kSegment);
      write_results(task, merge_group(task));
    });
    return std::move(lowered_);
  }

 private:
  struct Run {
    ValueId start;
    ValueId length;
  };

  static Expr given(Argument which) { return Expr::size(which); }
  Expr slot() const { return given(kKept) + runs_.window(); }
  Expr row_start(const Expr& half) const { return (half * given(kRows) + row_) * given(kSlots) * slot(); }

  // Returns where the row starts in the half that it has written last.
  ValueId merge_group(Scope& task) const {
    const auto has_pairs = [&](Scope& scope, const State& pass) {
      const Counters n(scope);
      return n.less(pass[0], n.of(min(given(kGroup), given(kSlots))));
    };
    const auto is_in_group = [&](Scope& scope, const State& pair) {
      const Counters n(scope);
      return n.less(pair[0], n.of(min(first_slot_ + given(kGroup), given(kSlots))));
    };
    const Counters outer(task);
    const State first_pass = {outer.of(given(kWidth)), outer.of(row_start(given(kHalf))),
                              outer.of(row_start(1 - given(kHalf)))};
    return loop_while(task, first_pass, has_pairs, [&](Scope& scope, const State& pass) {
      const ValueId width = pass[0], from = pass[1], to = pass[2];
      const ValueId doubled = Counters(scope).add(width, width);
      loop_while(scope, {Counters(scope).of(first_slot_)}, is_in_group, [&](Scope& inner, const State& pair) {
        merge_pair(inner, pair[0], width, from, to);
        return State{Counters(inner).add(pair[0], doubled)};
      });
      return State{doubled, to, from};
    })[1];
  }

  // The task's segment of the two runs from that slot on.
  void merge_pair(Scope& scope, ValueId first_slot, ValueId width, ValueId from, ValueId to) const {
    const Counters n(scope);
    const ValueId count = n.of(given(kCount));
    const auto run_at = [&](ValueId own) {
      const ValueId slots = n.max(n.min(width, n.sub(n.of(given(kSlots)), own)), n.of(0));
      return Run{n.add(from, n.mul(own, n.of(slot()))), n.min(n.mul(slots, n.of(given(kKept))), count)};
    };
    const Run first = run_at(first_slot);
    const ValueId first_end = n.add(first.start, first.length);
    // The last run may have no partner, and then meets its own fillers.
    Run second = run_at(n.add(first_slot, width));
    second.start = scope.select(n.less(n.of(0), second.length), second.start, first_end);

    const ValueId merged = n.add(to, n.sub(first.start, from));
    const ValueId merged_end = n.add(merged, n.min(n.add(first.length, second.length), count));
    const ValueId begin = n.add(merged, n.of(begin_));
    const ValueId end = n.min(n.add(begin, n.of(given(kSegment))), merged_end);
    run_if(scope, n.less(begin, end), [&](Scope& segment) {
      State places = find_start(segment, first, second);
      places.push_back(begin);
      const auto has_room = [&](Scope& inner, const State& at) { return Counters(inner).less(at[2], end); };
      loop_while(segment, places, has_room, [&](Scope& inner, const State& at) {
        const Counters step(inner);
        const ValueId taken = merge_window(inner, runs_, 0, at[0], at[1], at[2]);
        const ValueId window = step.of(runs_.window());
        // The first run's fillers win over items that equal them, and may then serve again.
        return State{step.min(step.sub(step.add(at[0], window), taken), first_end), step.add(at[1], taken),
                     step.add(at[2], window)};
      });
      const ir::Access after{.index = Expr::variable(ir::kLane),
                             .offset = end,
                             .mask = segment.compute(Op::equal, {end, merged_end})};
      runs_.items.store(segment, after, runs_.items.filler(segment, 1), runs_.window());
    });
  }

  // The segment's places in the two runs. The sum of their distances from the runs' starts is known, so only
  // the first is sought: it is where the first run's item follows the one before the second run's.
  State find_start(Scope& scope, const Run& first, const Run& second) const {
    const Counters outer(scope);
    const ValueId skipped = outer.of(begin_);
    const ValueId sum = outer.add(outer.add(first.start, second.start), skipped);
    const State range = {outer.add(first.start, outer.max(outer.sub(skipped, second.length), outer.of(0))),
                         outer.add(first.start, outer.min(skipped, first.length))};
    const auto is_open = [](Scope& inner, const State& ends) {
      return Counters(inner).less(ends[0], ends[1]);
    };
    const ValueId found = loop_while(scope, range, is_open, [&](Scope& inner, const State& ends) {
      const Counters n(inner);
      const SortItems& items = runs_.items;
      const ValueId probe = n.shifted_right(n.add(ends[0], ends[1]), 1);
      const ValueId is_past =
          items.precedes(inner, items.load(inner, {.index = -1, .offset = n.sub(sum, probe)}, 1),
                         items.load(inner, {.offset = probe}, 1));
      return State{inner.select(is_past, ends[0], n.add(probe, n.of(1))),
                   inner.select(is_past, probe, ends[1])};
    })[0];
    return {found, outer.sub(sum, found)};
  }

  void write_results(Scope& task, ValueId merged) const {
    const Expr count = given(kFinishes) * min(given(kCount) - begin_, given(kSegment));
    const Expr start = floor_div(row_, stride_) * given(kCount) * stride_ + mod(row_, stride_);
    const auto write = [&](Scope& scope, const Expr& first, int lanes) {
      const Expr place = begin_ + first + lane_among(lanes);
      const ValueId result =
          runs_.items.result(scope, runs_.items.load(scope, {.index = place, .offset = merged}, lanes));
      for (const int memory : results_)
        scope.add(ir::Store{{memory, start + place * stride_, {}}, result, lanes});
    };
    const Expr vectors = floor_div(count, runs_.lanes);
    task.repeat(LoopKind::serial, 0, vectors,
                [&](Scope& inner, const Expr& vector) { write(inner, vector * runs_.lanes, runs_.lanes); });
    task.repeat(LoopKind::serial, vectors * runs_.lanes, count,
                [&](Scope& inner, const Expr& place) { write(inner, place, 1); });
  }

  const SortedRuns& runs_;
  Expr stride_;          // between a row's results
  LoweredNest lowered_;  // the runs' memories are its first
  std::vector<int> results_;
  // Of the task.
  Expr row_;
  Expr first_slot_;
  Expr begin_;
};

}  // namespace

void add_run_merge(NestPlan& plan, const SortedRows& rows, const SortedRuns& runs, const RunMerge& merge,
                   const ir::Target& target) {
  const Expr slots = runs.in_a_row();
  const auto exceeds = [&](int64_t limit) { return min(max(slots - limit, 0), 1); };
  const Expr groups = exceeds(merge.width) * ceil_div(slots, merge.group);
  const Expr merged = min(min(slots, merge.group) * runs.kept, rows.count);
  const std::array<Expr, MergeKernel::kArgumentCount> arguments = {rows.rows(),
                                                                   slots,
                                                                   runs.kept,
                                                                   rows.count,
                                                                   rows.stride(rows.lines.along),
                                                                   merge.width,
                                                                   merge.group,
                                                                   groups,
                                                                   merge.segment,
                                                                   ceil_div(merged, merge.segment),
                                                                   merge.half,
                                                                   1 - exceeds(merge.group)};
  const auto with_arguments = [&](const Expr& expr) {
    return expr.replace([&](const ir::Atom& size) { return arguments[size.id]; });
  };
  ir::Launch& launch = plan.add(MergeKernel(rows, runs).run(target), "sort_merge").launch;
  for (Expr& size : launch.sizes) size = with_arguments(size);
  launch.tasks = with_arguments(launch.tasks);
  const int passes = std::countr_zero(static_cast<uint64_t>(merge.group / merge.width));
  launch.work = rows.rows() * groups * merged;
  launch.cost_per_element = passes * kCostOfAByte * runs.items.bytes();
  launch.bytes_read = launch.bytes_written = launch.work * runs.items.bytes();
  launch.schedule =
      merge.width == 1
          ? absl::StrCat("merges groups of ", merge.group, " runs in vectors, one in each task")
          : absl::StrCat("merges pairs of runs in vectors, ", merge.segment, " items in each task");
}

}  // namespace plait::passes
