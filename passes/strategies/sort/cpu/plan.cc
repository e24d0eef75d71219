// Chooses how a CPU sorts. Short rows each get a lane. A long row is sorted in blocks, whose runs are then
// merged: at first within the cache, and then by one launch for each doubling.
#include <algorithm>
#include <bit>

#include "passes/strategies/sort/cpu/blocks.h"
#include "passes/strategies/sort/cpu/merge.h"
#include "passes/strategies/sort/cpu/short_rows.h"
#include "passes/strategies/sort/cpu/ties.h"

namespace plait::passes {
namespace {

// More lanes of narrow items would make shuffles and strided accesses long, and tasks few.
constexpr int kMaxLanes = 16;
constexpr int64_t kLongestInFullLanes = 2048;
// With fewer rows than a vector has lanes, times the lanes that they fill.
constexpr int64_t kLongestPerLane = 64;
// Of a block's columns. A tally in 16 bits can count all of a block.
constexpr int64_t kHighestColumn = 512;
constexpr int64_t kColumnStep = 16;
// That a window of a merge takes.
constexpr int kWindowRegisters = 8;
constexpr int kMinTasksPerCore = 4;

int lanes_for(const SortItems& items, const ir::Target& target) {
  return std::min(kMaxLanes, target.vector_bytes / byte_size(items.word()));
}

// Along the last variable that fills the lanes, or else the one that fills the most.
RowsInLanes choose_lanes(const Lines& lines, int most, ir::SizeOracle& sizes) {
  RowsInLanes best;
  for (const int variable : lines.others()) {
    const Expr& extent = lines.nest.extents[variable];
    int lanes = 1;
    if (extent.is_constant()) {
      lanes = static_cast<int>(
          std::bit_floor(static_cast<uint64_t>(std::min<int64_t>(extent.constant_term(), most))));
    } else if (!sizes.is_at_most(extent, most - 1) && sizes.assume_nonnegative(extent - most)) {
      lanes = most;
    }
    if (lanes > 1 && lanes >= best.lanes) best = {variable, lanes};
  }
  return best;
}

std::optional<NestPlan> plan_if_short(const SortedRows& rows, const Request& request) {
  const Expr& length = rows.length();
  if (length.as_constant().value_or(0) > kLongestInFullLanes) return std::nullopt;
  const SortItems items(rows.sorting, rows.element(), length.as_constant().value_or(kLongestInFullLanes));
  const int most = lanes_for(items, request.target);
  RowsInLanes layout = choose_lanes(rows.lines, most, request.sizes);
  const int64_t limit = layout.lanes == most ? kLongestInFullLanes : kLongestPerLane * layout.lanes;
  if (!request.sizes.is_at_most(length, limit)) return std::nullopt;
  layout.longest = length.as_constant().value_or(limit);
  return plan_short_rows(rows, items, layout, request);
}

// That the plan serves. The steps are those at which a position needs a wider word.
int64_t longest_row(const SortedRows& rows, ir::SizeOracle& sizes) {
  if (rows.length().is_constant()) return rows.length().constant_term();
  const int beside_key = 32 - bit_size(rows.element());
  if (!rows.sorting.gives_elements && beside_key > 0 &&
      sizes.is_at_most(rows.length(), int64_t{1} << beside_key))
    return int64_t{1} << beside_key;
  constexpr int64_t kBesideAWideKey = int64_t{1} << 31;
  return sizes.is_at_most(rows.length(), kBesideAWideKey) ? kBesideAWideKey : kLongestSortedRow;
}

SortedRuns lay_out_runs(SortedRows& rows, int64_t longest, const ir::Target& target) {
  SortedRuns runs{.items = {rows.sorting, rows.element(), longest}, .highest = kHighestColumn};
  runs.lanes = lanes_for(runs.items, target);
  runs.window_vectors = kWindowRegisters / runs.items.words();
  runs.blocks = ceil_div(rows.length(), kHighestColumn * runs.lanes);
  runs.height = ceil_div(rows.length(), max(runs.in_a_row(), 1) * kColumnStep) * kColumnStep;
  runs.kept = min(runs.height, rows.count);
  for (int word = 0; word < runs.items.words(); ++word)
    runs.memories.push_back(
        rows.add_temporary(runs.items.word(), 2 * rows.rows() * runs.in_a_row() * runs.slot()));
  return runs;
}

// The slots that one task merges by itself. Both their halves stay in its cache, and every core has a few
// such tasks.
int64_t first_group(const SortedRows& rows, const SortedRuns& runs, const Request& request) {
  const int64_t cached = request.target.caches.level2 / 4 / runs.items.bytes();
  const double shared =
      request.sizes.approximate(rows.rows() * rows.length()) / (kMinTasksPerCore * request.target.cores);
  const auto items = static_cast<uint64_t>(std::min(static_cast<double>(cached), shared));
  return std::max<int64_t>(static_cast<int64_t>(std::bit_floor(items / kHighestColumn)), runs.lanes);
}

NestPlan plan_long_rows(SortedRows& rows, const Request& request) {
  const int64_t longest = longest_row(rows, request.sizes);
  const SortedRuns runs = lay_out_runs(rows, longest, request.target);
  std::optional<int> tallies;
  if (runs.items.splits_ties())
    tallies = rows.add_temporary(DType::i64, rows.rows() * runs.blocks * kTallies);
  NestPlan plan{.memories = rows.lines.nest.memories};
  add_block_sort(plan, rows, runs, tallies, request);

  // There are launches enough for the longest row.
  const int64_t most_slots =
      ceil_div(Expr(longest), kHighestColumn * runs.lanes).constant_term() * runs.lanes;
  RunMerge merge{.group = first_group(rows, runs, request)};
  merge.segment = merge.group * kHighestColumn;
  while (merge.width < most_slots) {
    add_run_merge(plan, rows, runs, merge, request.target);
    merge.half ^= std::countr_zero(static_cast<uint64_t>(merge.group / merge.width)) % 2;
    merge.width = merge.group;
    merge.group *= 2;
  }
  if (tallies) add_tie_restoration(plan, rows, runs, *tallies, request);
  mark_earlier_launches(plan);
  return plan;
}

}  // namespace

std::optional<NestPlan> plan_cpu_sort(const Nest& nest, const Request& request) {
  SortedRows rows(nest, request);
  std::optional<NestPlan> plan = plan_if_short(rows, request);
  return plan ? std::move(plan) : plan_long_rows(rows, request);
}

}  // namespace plait::passes
