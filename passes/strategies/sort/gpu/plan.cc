// The launches of a sort on a GPU: one that sorts tiles, and then one for each doubling of the sorted runs. A
// run keeps no more items than are wanted, so the work of finding the first few falls by half with each
// launch. They give positions along the last axis, to which graph/rewrite_sorts has reduced every other sort.
#include <bit>

#include <absl/strings/str_cat.h>

#include "passes/strategies/sort/gpu/merge.h"
#include "passes/strategies/sort/gpu/tiles.h"
#include "passes/strategies/sort/rows.h"

namespace plait::passes {
namespace {

constexpr int64_t kTile = 256;
constexpr int64_t kLongestPackedRow = int64_t{1} << 31;

class SortPlanner {
 public:
  SortPlanner(const Nest& nest, const Request& request)
      : sort_(nest, request),
        length_(sort_.length()),
        count_(sort_.count),
        rows_(sort_.rows()),
        target_(request.target),
        sizes_(request.sizes),
        longest_(longest_row()),
        items_(sort_.sorting, sort_.element(), longest_, byte_size(DType::i64)) {}

  NestPlan run() && {
    const bool is_one_tile = longest_ <= kTile;
    // Each has two halves, which the passes read and write in turn.
    std::vector<int> scratch;
    for (int word = 0; !is_one_tile && word < items_.words(); ++word)
      scratch.push_back(sort_.add_temporary(DType::i64, 2 * half()));
    plan_.memories = sort_.lines.nest.memories;
    const KeptRuns tiles = runs_of(kTile, 0);
    sort_tiles(
        {items_, kTile, tiles.length, tiles.pitch, is_one_tile ? sort_.results : scratch, is_one_tile});
    if (!is_one_tile) merge(scratch);
    mark_earlier_launches(plan_);
    return std::move(plan_);
  }

 private:
  int64_t longest_row() const {
    if (length_.is_constant()) return length_.constant_term();
    if (sizes_.is_at_most(length_, kTile)) return kTile;
    return sizes_.is_at_most(length_, kLongestPackedRow) ? kLongestPackedRow : kLongestSortedRow;
  }

  // What is kept of each `width` elements, in one of the halves.
  KeptRuns runs_of(const Expr& width, const Expr& start) const {
    const Expr kept = min(width, count_);
    if (count_ == length_) return {start, kept, length_};
    return {start, kept, floor_div(length_, width) * kept + min(mod(length_, width), count_)};
  }
  Expr half() const { return rows_ * runs_of(kTile, 0).pitch + 1; }

  void sort_tiles(const TileSort& sort) {
    ir::Launch& launch =
        add_launch_over(plan_, sort_.lines, lower_tile_sort(sort_.lines, sort, target_, sizes_), "sort_tiles",
                        4 * static_cast<int>(kTile));
    launch.bytes_written = rows_ * sort.pitch * 8 * static_cast<int64_t>(sort.memories.size());
    launch.schedule = absl::StrCat("sorts tiles of ", kTile, " by counting");
  }

  // There are passes enough for the longest row. The last is always made, and each of the others has tasks
  // only if it leaves more than one run. So the last finds its runs by which of them had.
  void merge(const std::vector<int>& scratch) {
    Expr last_width = kTile;
    Expr last_half = 0;
    Expr last_bisections = std::bit_width(static_cast<uint64_t>(kTile));
    int from = 0;
    for (int64_t width = kTile; 2 * width < longest_; width *= 2, from = 1 - from) {
      const Expr is_needed = min(max(length_ - 2 * width, 0), 1);
      add_merge({.rows = rows_ * is_needed,
                 .from = runs_of(width, from * half()),
                 .to = runs_of(2 * width, (1 - from) * half()),
                 .pairs = ceil_div(length_, 2 * width),
                 .bisections = std::bit_width(static_cast<uint64_t>(width)),
                 .items = scratch});
      last_width = last_width + is_needed * width;
      last_half = last_half + is_needed * (1 - 2 * from);
      last_bisections = last_bisections + is_needed;
    }
    for (const int result : sort_.results) {
      add_merge({.rows = rows_,
                 .from = runs_of(last_width, last_half * half()),
                 .to = {0, count_, count_},
                 .pairs = 1,
                 .bisections = last_bisections,
                 .items = scratch,
                 .result = result});
    }
  }

  void add_merge(MergePass pass) {
    if (count_.is_constant())
      pass.bisections = min(pass.bisections, std::bit_width(static_cast<uint64_t>(count_.constant_term())));
    add_merge_launch(plan_, pass, items_, target_);
  }

  SortedRows sort_;
  Expr length_;
  Expr count_;
  Expr rows_;
  const ir::Target& target_;
  ir::SizeOracle& sizes_;
  int64_t longest_;  // that the plan serves
  SortItems items_;
  NestPlan plan_;
};

}  // namespace

std::optional<NestPlan> plan_gpu_sort(const Nest& nest, const Request& request) {
  return SortPlanner(nest, request).run();
}

}  // namespace plait::passes
