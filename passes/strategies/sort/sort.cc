// The launches of a sort: one that sorts tiles, and then one for each doubling of the sorted runs. A run
// keeps no more items than are wanted, so the work of finding the first few falls by half with each launch.
// The nest's stores name the memories that get the positions.
#include <bit>

#include <absl/strings/str_cat.h>

#include "passes/strategies/sort/sort_merge.h"
#include "passes/strategies/sort/sort_tiles.h"

namespace plait::passes {
namespace {

constexpr int64_t kCpuTile = 64;
constexpr int64_t kGpuTile = 256;
constexpr int64_t kLongestPackedRow = int64_t{1} << 31;
// The items that the tiles of a longer row keep would fill petabytes.
constexpr int64_t kLongestRow = int64_t{1} << 56;

class SortPlanner {
 public:
  SortPlanner(const Lines& lines, const Expr& count, const ir::Target& target, ir::SizeOracle& sizes)
      : lines_(without_stores(lines)),
        length_(lines.length()),
        count_(count),
        rows_(lines.count(lines.others())),
        target_(target),
        sizes_(sizes),
        tile_(target.is_gpu() ? kGpuTile : kCpuTile),
        longest_(longest_row()),
        items_(longest_ <= kLongestPackedRow && byte_size(lines.nest.values[lines.operand].dtype) <= 4) {
    for (const Nest::Store& store : lines.nest.stores) {
      results_.push_back(store.memory);
      Nest::Memory& memory = lines_.nest.memories[store.memory];
      memory = {.dtype = DType::i64, .alignment = memory.alignment, .elements = rows_ * count};
    }
  }

  NestPlan run(bool descending) && {
    const bool is_one_tile = longest_ <= tile_;
    // Each has two halves, which the passes read and write in turn.
    std::vector<int> scratch;
    for (int word = 0; !is_one_tile && word < items_.words(); ++word) {
      scratch.push_back(static_cast<int>(lines_.nest.memories.size()));
      lines_.nest.memories.push_back(
          {.dtype = DType::i64, .alignment = ir::kBufferAlignment, .elements = 2 * half()});
    }
    plan_.memories = lines_.nest.memories;
    const SortedRuns tiles = runs_of(tile_, 0);
    sort_tiles({items_, descending, tile_, tiles.length, tiles.pitch, is_one_tile ? results_ : scratch,
                is_one_tile});
    if (!is_one_tile) merge(scratch);
    for (PlannedLaunch& earlier : std::span(plan_.launches).first(plan_.launches.size() - 1)) {
      earlier.role = PlannedLaunch::Role::partial;
      earlier.launch.reason = "a sort merges its runs in later launches";
    }
    return std::move(plan_);
  }

 private:
  int64_t longest_row() const {
    if (length_.is_constant()) return length_.constant_term();
    if (sizes_.is_at_most(length_, tile_)) return tile_;
    return sizes_.is_at_most(length_, kLongestPackedRow) ? kLongestPackedRow : kLongestRow;
  }

  // What is kept of each `width` elements, in one of the halves.
  SortedRuns runs_of(const Expr& width, const Expr& start) const {
    const Expr kept = min(width, count_);
    if (count_ == length_) return {start, kept, length_};
    return {start, kept, floor_div(length_, width) * kept + min(mod(length_, width), count_)};
  }
  Expr half() const { return rows_ * runs_of(tile_, 0).pitch + 1; }

  void sort_tiles(const TileSort& sort) {
    ir::Launch& launch = add_launch_over(plan_, lines_, lower_tile_sort(lines_, sort, target_, sizes_),
                                         "sort_tiles", 4 * static_cast<int>(tile_));
    launch.bytes_written = rows_ * sort.pitch * 8 * static_cast<int64_t>(sort.memories.size());
    launch.schedule = absl::StrCat("sorts tiles of ", tile_, " by counting");
  }

  // There are passes enough for the longest row. The last is always made, and each of the others has tasks
  // only if it leaves more than one run. So the last finds its runs by which of them had.
  void merge(const std::vector<int>& scratch) {
    Expr last_width = tile_;
    Expr last_half = 0;
    Expr last_bisections = std::bit_width(static_cast<uint64_t>(tile_));
    int from = 0;
    for (int64_t width = tile_; 2 * width < longest_; width *= 2, from = 1 - from) {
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
    for (const int result : results_) {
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

  Lines lines_;
  Expr length_;
  Expr count_;
  Expr rows_;
  const ir::Target& target_;
  ir::SizeOracle& sizes_;
  int64_t tile_;
  int64_t longest_;  // that the plan serves
  SortItems items_;
  std::vector<int> results_;
  NestPlan plan_;
};

}  // namespace

std::optional<NestPlan> plan_sort(const Nest& nest, const Request& request) {
  const ir::Node& sort = *request.ordering->node;
  return SortPlanner(lines_of(nest, *request.ordering, request.sizes), sort.shape.back(), request.target,
                     request.sizes)
      .run(sort.as<ir::Sorting>().descending);
}

}  // namespace plait::passes
