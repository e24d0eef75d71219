#include "passes/schedule/schedule_product.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include <absl/strings/str_cat.h>

#include "passes/schedule/accesses.h"

namespace plait::passes {
namespace {

// Of the depth, so that a tile's columns take half of the first cache.
constexpr int64_t kDepthBytes = 1024;
// Of the rows and of the columns, so that the packed operands share the second cache.
constexpr int64_t kMaxSide = 288;
// One packed operand then about fills it. That saves 2%, and is worth thrice the scratch only in large work.
// With 32-bit sums and the widest register tile, this is the most that keeps the scratch within 2.5 MiB.
constexpr int64_t kMaxSideOfLargeWork = 528;
constexpr double kMinLargeWork = 1 << 29;
constexpr int kPrefetchRows = 8;
// A tile whose rows lie side by side takes a few bytes of a new cache line at each step, and those lines push
// its columns out of the first cache. With this many columns to use them for, it pays to transpose the rows.
constexpr int64_t kMinColumnsToTranspose = 96;
// In one matrix of the batch.
constexpr double kMinTerms = 1 << 11;
// Of a task, in cycles.
constexpr double kTaskOverhead = 2000;
// Cores start late and run unevenly, so of two ways to cut, the finer one wins a near tie.
constexpr double kSlackInTasks = 0.04;
// Packing waits for the last cache, and so takes this many times as long as its instructions.
constexpr double kPackingStalls = 2;

double padded(double count, int unit) { return std::ceil(count / unit) * unit; }

class ProductScheduler {
 public:
  ProductScheduler(const Nest& nest, const Product& product, const ir::Target& target, ir::SizeOracle& sizes)
      : nest_(nest), target_(target), sizes_(sizes), trial_(sizes), schedule_{.product = product} {}

  ProductSchedule run() && {
    Product& product = schedule_.product;
    const DType dtype = nest_.values[product.value].dtype;
    const int lanes = target_.vector_bytes / byte_size(dtype);
    schedule_.batch = block_loops(nest_, product.batch, 1, 1, sizes_);
    schedule_.depth = block_loops(nest_, product.depth, kDepthBytes / byte_size(dtype), lanes, sizes_);
    schedule_.left =
        choose_packing(nest_, product.left, Operand::rows, product.rows, product.depth, target_, sizes_);
    schedule_.right = choose_packing(nest_, product.right, Operand::columns, product.columns, product.depth,
                                     target_, sizes_);
    for (const RegisterTile& tile : register_tiles(dtype, target_)) try_blocks(tile);
    schedule_.rows = block_loops(nest_, product.rows, row_limit_, schedule_.tile.rows, sizes_);
    schedule_.columns = block_loops(nest_, product.columns, column_limit_, schedule_.tile.lanes, sizes_);
    schedule_.left.transposes =
        !schedule_.left.is_along_depth() && schedule_.columns.capacity >= kMinColumnsToTranspose;

    schedule_.stores =
        sweep_of_stores(nest_, product.columns, std::min(schedule_.tile.lanes, 2 * lanes), sizes_);
    schedule_.prefetch.resize(nest_.values.size());
    prefetch(product.left, schedule_.left, product.rows, schedule_.left.transposes ? lanes : kPrefetchRows);
    prefetch(product.right, schedule_.right, product.columns,
             schedule_.right.transposes ? lanes : kPrefetchRows);
    prefetch_epilogue();
    schedule_.index_dtype = narrowest_index_dtype(nest_, sizes_);
    return std::move(schedule_);
  }

 private:
  struct Cut {
    int64_t limit;
    double count;
    double size;    // of the largest block
    double padded;  // of all of them together, in whole tiles
  };

  double estimate(VariableSet loops) const {
    double count = 1;
    for (const int variable : loops)
      count *= sizes_.approximate(iterations_of(nest_, VariableSet::of(variable)));
    return count;
  }

  void prefetch(Nest::ValueId operand, const Packing& packing, VariableSet side, int steps) {
    const int depth = schedule_.product.depth.last();
    const auto [along, across] =
        packing.is_along_depth() ? std::pair(depth, side.last()) : std::pair(side.last(), depth);
    prefetch_ahead(nest_, operand, along, across, steps, sizes_, schedule_.prefetch);
  }

  // It does too little arithmetic to hide its misses.
  void prefetch_epilogue() {
    const int along = schedule_.product.columns.last();
    const int across = schedule_.product.rows.last();
    for (const Nest::Store& store : nest_.stores) {
      prefetch_ahead(nest_, store.value, along, across, kPrefetchRows, sizes_, schedule_.prefetch);
      schedule_.store_prefetch.push_back(prefetch_distance(store.index, nest_.memories[store.memory].dtype,
                                                           along, across, kPrefetchRows, sizes_));
    }
  }

  std::vector<Cut> cuts_of(VariableSet loops, int unit) {
    std::vector<Cut> cuts;
    const Product& product = schedule_.product;
    const bool is_large = estimate(product.rows | product.columns | product.depth) >= kMinLargeWork;
    for (int64_t limit = is_large ? kMaxSideOfLargeWork : kMaxSide; limit >= 2 * int64_t{unit};
         limit = limit * 3 / 4) {
      Cut cut{limit, 1, 1, 0};
      for (const auto& [variable, step] : block_loops(nest_, loops, limit, unit, trial_).loops) {
        const double extent = estimate(VariableSet::of(variable));
        const double part = std::min(extent, trial_.approximate(step));
        cut.count *= std::ceil(extent / part);
        cut.size *= part;
      }
      const double whole = std::floor(estimate(loops) / cut.size);
      cut.padded = whole * padded(cut.size, unit) + padded(estimate(loops) - whole * cut.size, unit);
      if (cuts.empty() || cuts.back().size != cut.size) cuts.push_back(cut);
    }
    return cuts;
  }

  // Larger blocks pack less often, and smaller ones keep more cores busy.
  void try_blocks(const RegisterTile& tile) {
    const Product& product = schedule_.product;
    const double depth = estimate(product.depth);
    const double batch = estimate(product.batch);
    const std::vector<Cut> column_cuts = cuts_of(product.columns, tile.lanes);
    for (const Cut& rows : cuts_of(product.rows, tile.rows)) {
      for (const Cut& columns : column_cuts) {
        const double blocks = rows.count * columns.count;
        const double packing = estimate(product.rows) * columns.count * schedule_.left.cost +
                               estimate(product.columns) * rows.count * schedule_.right.cost;
        const double step =
            rows.padded / tile.rows * columns.padded / tile.lanes * tile.cycles() + kPackingStalls * packing;
        const double rounds = std::ceil(batch * blocks / target_.cores) + kSlackInTasks;
        const double time = rounds * (depth * step / blocks + kTaskOverhead);
        if (time >= best_time_) continue;
        best_time_ = time;
        schedule_.tile = tile;
        row_limit_ = rows.limit;
        column_limit_ = columns.limit;
      }
    }
  }

  const Nest& nest_;
  const ir::Target& target_;
  ir::SizeOracle& sizes_;
  ir::SizeOracle trial_;  // so that the cuts that lose leave no guard
  ProductSchedule schedule_;
  int64_t row_limit_ = 1;
  int64_t column_limit_ = 1;
  double best_time_ = std::numeric_limits<double>::infinity();
};

}  // namespace

std::optional<ProductSchedule> schedule_product(const Nest& nest, const Product& product,
                                                const ir::Target& target, ir::SizeOracle& sizes) {
  const double terms = estimate_iterations(nest, product.rows | product.columns | product.depth, sizes);
  const auto is_few = [&](VariableSet side) {
    return is_thin(nest, side) || sizes.is_at_most(iterations_of(nest, side), kTinyExtent);
  };
  if (terms < kMinTerms || is_few(product.rows) || is_few(product.columns)) return std::nullopt;
  return ProductScheduler(nest, product, target, sizes).run();
}

std::string summarize(const ProductSchedule& schedule) {
  return absl::StrCat("a matrix product in packed blocks of ", schedule.rows.capacity, " x ",
                      schedule.columns.capacity, " x ", schedule.depth.capacity, ", register tiles of ",
                      schedule.tile.rows, " x ", schedule.tile.lanes);
}

}  // namespace plait::passes
