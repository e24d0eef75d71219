#include "passes/strategies/sort/cpu/blocks.h"

#include <absl/strings/str_cat.h>

#include "passes/lower/indexing.h"
#include "passes/lower/loops.h"
#include "passes/strategies/sort/cpu/columns.h"
#include "passes/strategies/sort/cpu/counters.h"
#include "passes/strategies/sort/cpu/ties.h"

namespace plait::passes {
namespace {

using ir::LoopKind, ir::Op;

// Each task that restores ties first adds up the tallies of its whole row, so a row has few.
constexpr int64_t kRestoringTasksPerCore = 4;

// Opens `parts` tasks for each row, and binds the row.
void for_each_part(LoweredNest& lowered, const Lines& lines, const Expr& parts, const ir::Target& target,
                   absl::FunctionRef<void(Scope& task, const Expr& row, const Expr& part)> body) {
  Scope root(lowered.kernel, target);
  root.enter_nest(lines.nest.extents);
  lowered.tasks = lines.count(lines.others()) * parts;
  for_each_task(root, lowered.tasks, 1, 1, [&](Scope& task, const Expr& number) {
    const Expr row = task.bounds().simplify(floor_div(number, parts));
    bind_position(task, lines, lines.others(), row);
    body(task, row, task.bounds().simplify(mod(number, parts)));
  });
}

// Puts the block's items into the columns, a vector of neighbours at a time, and returns their tally.
State take_in(Scope& task, Values& values, const Lines& lines, const SortedRuns& runs, const Columns& columns,
              const Expr& block) {
  const SortItems& items = runs.items;
  const bool has_tail = runs.in_a_row() * runs.height != lines.length();
  const auto step = [&](Scope& inner, const Expr& place, const State& tally) {
    const Expr position = (block * runs.height + place) * runs.lanes + lane_among(runs.lanes);
    inner.bind(lines.along, position, runs.lanes,
               has_tail ? Conditions{lines.length() - 1 - position} : Conditions());
    const State item = inner.keep_masked_lanes(
        items.make(inner, values.evaluate(inner, lines.operand), position, runs.lanes),
        items.filler(inner, runs.lanes));
    columns.put(inner, place, item);
    return tally_with(inner, items, tally, item);
  };
  return task.loop(LoopKind::serial, 0, runs.height, empty_tally(task, items, runs.lanes), step);
}

// `start` is that of the first column's slot.
void write_runs(Scope& task, const SortedRuns& runs, const Columns& columns, int memory, const Expr& start) {
  const SortItems& items = runs.items;
  const Expr lane = lane_among(runs.lanes);
  task.repeat(LoopKind::serial, 0, runs.kept, [&](Scope& inner, const Expr& place) {
    items.store(inner, {memory, start + lane * runs.slot() + place, {}}, columns.get(inner, place),
                runs.lanes);
  });
  task.repeat(LoopKind::serial, 0, runs.lanes, [&](Scope& inner, const Expr& column) {
    items.store(inner, {memory, start + column * runs.slot() + runs.kept + lane, {}}, items.filler(inner, 1),
                runs.window());
  });
}

}  // namespace

void add_block_sort(NestPlan& plan, const SortedRows& rows, const SortedRuns& runs,
                    std::optional<int> tallies, const Request& request) {
  const Lines& lines = rows.lines;
  const ir::Schedule schedule(lines.nest);  // it has no tree: the loops are opened here
  LoweredNest lowered;
  Values values(schedule, lowered, request.sizes);
  const auto first_word = static_cast<int>(lowered.memories.size());
  for (const int memory : runs.memories) declare_argument(lowered, memory, plan.memories[memory], true);
  const int tallied = tallies ? declare_argument(lowered, *tallies, plan.memories[*tallies], true) : 0;
  lowered.kernel.index_dtype = narrowest_index_dtype(lines.nest, request.target, request.sizes);

  for_each_part(lowered, lines, runs.blocks, request.target,
                [&](Scope& task, const Expr& row, const Expr& block) {
                  const Columns columns(task, runs.items, runs.lanes, runs.height, runs.highest);
                  const State tally = take_in(task, values, lines, runs, columns, block);
                  const Expr number = row * runs.blocks + block;
                  for (int k = 0; k < std::ssize(tally); ++k)
                    task.add(ir::Store{{tallied, number * kTallies + k, {}}, sum_of_lanes(task, tally[k])});
                  columns.sort(task);
                  write_runs(task, runs, columns, first_word, number * runs.lanes * runs.slot());
                });

  ir::Launch& launch = add_launch_over(plan, lines, std::move(lowered), "sort_blocks",
                                       Columns::cost(runs.items, runs.highest));
  launch.bytes_written = rows.rows() * runs.in_a_row() * runs.slot() * runs.items.bytes();
  launch.schedule =
      absl::StrCat("sorts blocks into ", runs.lanes, " runs of up to ", runs.highest, " by a network");
}

void add_tie_restoration(NestPlan& plan, const SortedRows& rows, const SortedRuns& runs, int tallies,
                         const Request& request) {
  const Lines& lines = rows.lines;
  const ir::Schedule schedule(lines.nest);
  LoweredNest lowered;
  Values values(schedule, lowered, request.sizes);
  const int tallied = declare_argument(lowered, tallies, plan.memories[tallies], false);
  const std::vector<int> results = rows.declare_results(lowered);

  const Expr blocks_in_part = max(ceil_div(runs.blocks, kRestoringTasksPerCore * request.target.cores), 1);
  const auto restore_part = [&](Scope& task, const Expr& row, const Expr& part) {
    const auto tally_below = [&](Scope& scope, const Expr& end) {
      const auto add_block = [&](Scope& inner, const Expr& block, State sums) {
        for (int k = 0; k < kTallies; ++k) {
          const ValueId own = inner.load({tallied, (row * runs.blocks + block) * kTallies + k, {}}, 1);
          sums[k] = inner.compute(Op::add, {sums[k], own});
        }
        return sums;
      };
      return scope.loop(LoopKind::serial, 0, end, State(kTallies, scope.constant(0, DType::i64)), add_block);
    };
    const auto start_of = [&](const Expr& own) {
      return min(own * blocks_in_part * runs.height * runs.lanes, rows.length());
    };
    const State whole = tally_below(task, runs.blocks);
    run_if(task, has_ties_to_restore(task, runs.items, whole, task.index(rows.length(), DType::i64)),
           [&](Scope& inner) {
             const State before = tally_below(inner, part * blocks_in_part);
             const State through = tally_below(inner, min((part + 1) * blocks_in_part, runs.blocks));
             restore_ties(inner, values, rows, results, whole,
                          {start_of(part), start_of(part + 1), before, through});
           });
  };
  for_each_part(lowered, lines, ceil_div(runs.blocks, blocks_in_part), request.target, restore_part);

  ir::Launch& launch = add_launch_over(plan, lines, std::move(lowered), "sort_ties", 0);
  launch.schedule = "puts zeros and NaNs back in their order, if a row has several kinds";
}

}  // namespace plait::passes
