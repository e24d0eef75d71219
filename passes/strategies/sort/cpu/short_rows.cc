#include "passes/strategies/sort/cpu/short_rows.h"

#include <absl/strings/str_cat.h>

#include "passes/lower/indexing.h"
#include "passes/lower/interleave.h"
#include "passes/lower/loops.h"
#include "passes/strategies/sort/cpu/columns.h"
#include "passes/strategies/sort/cpu/counters.h"
#include "passes/strategies/sort/cpu/ties.h"

namespace plait::passes {
namespace {

using ir::LoopKind, ir::Op;

// The results of rows up to this length are shuffled into whole vectors. Others are stored one at a time.
constexpr int64_t kMaxInterleaved = 9;

class ShortRowsKernel {
 public:
  ShortRowsKernel(const SortedRows& rows, const SortItems& items, const RowsInLanes& layout,
                  const Request& request)
      : rows_(rows),
        items_(items),
        layout_(layout),
        request_(request),
        schedule_(rows.lines.nest),
        values_(schedule_, lowered_, request.sizes),
        results_(rows.declare_results(lowered_)) {}

  LoweredNest run() && {
    const Lines& lines = rows_.lines;
    lowered_.kernel.index_dtype = narrowest_index_dtype(lines.nest, request_.target, request_.sizes);
    Scope root(lowered_.kernel, request_.target);
    root.enter_nest(lines.nest.extents);
    const VariableSet across = layout_.variable ? VariableSet::of(*layout_.variable) : VariableSet();
    const Expr extent = lines.count(across);
    const Expr groups = ceil_div(extent, layout_.lanes);
    lowered_.tasks = lines.count(lines.others() - across) * groups;
    for_each_task(root, lowered_.tasks, 1, 1, [&](Scope& task, const Expr& number) {
      bind_position(task, lines, lines.others() - across, task.bounds().simplify(floor_div(number, groups)));
      // The last group moves back to end on the last row. Rows that two tasks share get the same results from
      // both.
      Expr first = task.bounds().simplify(mod(number, groups)) * layout_.lanes;
      if (!is_multiple_of(extent, layout_.lanes)) first = min(first, extent - layout_.lanes);
      State tally;
      task.nest([&](Scope& group) {
        if (layout_.variable) group.bind(*layout_.variable, first + lane_among(layout_.lanes), layout_.lanes);
        tally = sort(group);
      });
      if (items_.splits_ties()) restore(task, first, tally);
    });
    return std::move(lowered_);
  }

 private:
  // Returns the tally of the rows' ties.
  State sort(Scope& group) {
    const int lanes = layout_.lanes;
    const Columns columns(group, items_, lanes, rows_.length(), layout_.longest);
    const auto take_in = [&](Scope& inner, const Expr& place, const State& tally) {
      inner.bind(rows_.lines.along, place);
      const State item = items_.make(inner, values_.evaluate(inner, rows_.lines.operand), place, lanes);
      columns.put(inner, place, item);
      return tally_with(inner, items_, tally, item);
    };
    State tally = group.loop(LoopKind::serial, 0, rows_.length(), empty_tally(group, items_, lanes), take_in);
    columns.sort(group);

    const auto store = [&](Scope& scope, const Expr& first, int64_t count) {
      std::vector<ir::Store> stores;
      for (int64_t k = 0; k < count; ++k) {
        const ValueId result = items_.result(scope, columns.get(scope, first + k));
        const Expr index = rows_.result_start(scope) + (first + k) * rows_.stride(rows_.lines.along);
        for (const int memory : results_) stores.push_back({{memory, index, {}}, result, lanes});
      }
      add_interleaving(scope, std::move(stores), request_.sizes);
    };
    if (const std::optional<int64_t> count = rows_.count.as_constant(); count && *count <= kMaxInterleaved) {
      store(group, 0, *count);
    } else {
      group.repeat(LoopKind::serial, 0, rows_.count,
                   [&](Scope& inner, const Expr& place) { store(inner, place, 1); });
    }
    return tally;
  }

  void restore(Scope& task, const Expr& first, const State& tallies) {
    const int lanes = layout_.lanes;
    const ValueId length = task.compute(Op::cast, items_.word(), {task.index(rows_.length(), DType::i64)});
    run_if(task, has_ties_to_restore(task, items_, tallies, length), [&](Scope& group) {
      const int memory = group.add_memory(ir::Space::local, items_.word(), int64_t{kTallies} * lanes);
      for (int k = 0; k < kTallies; ++k)
        group.add(ir::Store{{memory, k * Expr(lanes) + lane_among(lanes), {}}, tallies[k], lanes});
      group.repeat(LoopKind::serial, 0, lanes, [&](Scope& row, const Expr& lane) {
        if (layout_.variable) row.bind(*layout_.variable, first + lane);
        State tally;
        for (int k = 0; k < kTallies; ++k)
          tally.push_back(
              row.compute(Op::cast, DType::i64, {row.load({memory, k * Expr(lanes) + lane, {}}, 1)}));
        const State none(kTallies, row.constant(0, DType::i64));
        restore_ties(row, values_, rows_, results_, tally, {0, rows_.length(), none, tally});
      });
    });
  }

  const SortedRows& rows_;
  const SortItems& items_;
  const RowsInLanes& layout_;
  const Request& request_;
  ir::Schedule schedule_;  // it has no tree: this class opens the loops
  LoweredNest lowered_;
  Values values_;
  std::vector<int> results_;
};

}  // namespace

NestPlan plan_short_rows(const SortedRows& rows, const SortItems& items, const RowsInLanes& layout,
                         const Request& request) {
  constexpr int kCostOfSingleMoves = 16;
  NestPlan plan{.memories = rows.lines.nest.memories};
  ir::Launch& launch =
      add_launch_over(plan, rows.lines, ShortRowsKernel(rows, items, layout, request).run(), "sort_rows",
                      Columns::cost(items, layout.longest) + kCostOfSingleMoves);
  launch.bytes_written = rows.rows() * rows.count * byte_size(rows.result_dtype) * std::ssize(rows.results);
  launch.schedule = layout.lanes == 1
                        ? "sorts a row at a time by a network"
                        : absl::StrCat("sorts a row in each of ", layout.lanes, " lanes by a network");
  return plan;
}

}  // namespace plait::passes
