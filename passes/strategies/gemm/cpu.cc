// How a CPU multiplies matrices. A task takes a block of the result, and for each block of the depth it packs
// both operands into scratch memory, unless they already lie so, and multiplies them a register tile at a
// time. It then runs the epilogue on its sums. Narrow operands go the same way, as words for dot
// instructions.
#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include <absl/strings/str_cat.h>

#include "passes/cost/chunking.h"
#include "passes/cost/estimates.h"
#include "passes/nest/register_tables.h"
#include "passes/nest/split_reductions.h"
#include "passes/strategies/blocking.h"

namespace plait::passes {
namespace {

// Of the rows and of the columns of a block. With 32-bit sums and the widest register tile, these keep a
// thread's scratch memory within 1 MiB and 2.5 MiB. The larger saves 2%, and so is worth its memory only in
// large work.
constexpr int64_t kMaxSide = 288;
constexpr int64_t kMaxSideOfLargeWork = 528;
constexpr double kMinLargeWork = 1 << 29;
constexpr int kPrefetchRows = 8;
// With wider panels, the few lines that a tile takes of each step would crowd into a few sets of the cache.
constexpr int64_t kMaxPanelBytes = 256;
// Rows that lie a multiple of this apart compete for the same few sets.
constexpr int64_t kAliasingBytes = 4096;
// With no more rows, columns that lie in panels are converted as they are read, and not packed.
constexpr double kMaxRowsToConvert = 48;
// A tile whose rows lie side by side takes a few bytes of a new cache line at each step, and those lines push
// its columns out of the first cache. With this many columns to use them for, it pays to transpose the rows.
constexpr int64_t kMinColumnsToTranspose = 96;
// Of a product whose epilogue costs about what its sums do. It runs after each strip of rows, while their
// sums are in the first cache.
constexpr int64_t kShallowDepth = 64;
// In one matrix of the batch.
constexpr double kMinTerms = 1 << 11;
// A product with few results sums its depth in chunks of this length.
constexpr double kDeepChunk = 1 << 12;
// Of a task, in cycles.
constexpr double kTaskOverhead = 2000;
// Cores start late and run unevenly, so of two ways to cut, the finer one wins a near tie.
constexpr double kSlackInTasks = 0.04;
// Packing waits for the last cache, and so takes this many times as long as its instructions.
constexpr double kPackingStalls = 2;
// Of an element of columns that need no packing, in cycles. Each block of rows still fetches them all.
constexpr double kFetchCost = 0.04;

double padded(double count, int unit) { return std::ceil(count / unit) * unit; }

class GemmScheduler {
 public:
  // The product may be any, with neither a correction nor groups.
  GemmScheduler(const NarrowProduct& narrow, const ir::Target& target, ir::SizeOracle& sizes)
      : narrow_(narrow),
        nest_(narrow.nest),
        product_(narrow.product),
        target_(target),
        sizes_(sizes),
        trial_(sizes),
        groups_(narrow.groups ? narrow.groups->loops : VariableSet()),
        all_depth_(groups_ | product_.depth),
        dtype_(nest_.values[product_.value].dtype),
        lanes_(target.vector_bytes / byte_size(dtype_)),
        depth_(block_loops(nest_, all_depth_, kGemmDepthBytes / byte_size(dtype_), lanes_, sizes)),
        left_(choose_packing(nest_, product_.left, Operand::rows, product_.rows, all_depth_, target, sizes)),
        right_(choose_packing(nest_, product_.right, Operand::columns, product_.columns, all_depth_, target,
                              sizes)),
        is_left_packed_(has_packed_rows()),
        is_right_packed_(has_packed_columns()),
        schedule_(nest_) {}

  void add_to(NestPlan& plan) && {
    if (is_right_packed_) right_.cost = kFetchCost;
    if (is_left_packed_) left_.cost = 0;
    for (const RegisterTile& tile : register_tiles(dtype_, target_, uses_dots())) {
      if (!is_right_packed_ || panel_width() % tile.lanes == 0) try_blocks(tile);
    }
    const Blocking rows = block_loops(nest_, product_.rows, row_limit_, tile_.rows, sizes_);
    const Blocking columns = block_loops(nest_, product_.columns, column_limit_, tile_.lanes, sizes_);
    left_.transposes = !left_.is_along_depth() && columns.capacity >= kMinColumnsToTranspose;
    if (!is_left_packed_) prefetch(product_.left, left_, product_.rows);
    if (is_right_packed_) {
      prefetch_next_panel(columns);
    } else {
      prefetch(product_.right, right_, product_.columns);
    }
    prefetch_epilogue();
    build_tree(rows, columns);
    plan.add(
        std::move(schedule_),
        absl::StrCat("a matrix product in packed blocks of ", rows.capacity, " x ", columns.capacity, " x ",
                     depth_.capacity, ", register tiles of ", tile_.rows, " x ", tile_.lanes,
                     describe_dots(narrow_), is_right_packed_ ? ", its columns read where they lie" : ""));
  }

 private:
  bool uses_dots() const { return nest_.values[product_.left].kind == Nest::Value::Kind::pack; }

  // What the sums of a block's groups are scaled by.
  tree::Body stage_scales(const PanelSide& rows, const PanelSide& columns) {
    const PanelSide groups{groups_, depth_.capacity / iterations_of(nest_, product_.depth).constant_term()};
    tree::Body stages = stage_correction(schedule_, narrow_, left_, rows, groups.capacity, target_);
    const auto stage = [&](Nest::ValueId scale, Operand operand, const PanelSide& side) {
      if (nest_.values[scale].variables.empty()) return;
      const Packing packing = choose_packing(nest_, scale, operand, side.loops, groups_, target_, sizes_);
      stages.push_back(pack(schedule_, scale, packing, side, groups, target_));
    };
    stage(narrow_.groups->left_scale, Operand::rows, rows);
    stage(narrow_.groups->right_scale, Operand::columns, columns);
    return stages;
  }

  void build_tree(const Blocking& row_blocks, const Blocking& column_blocks) {
    using enum tree::Loop::Kind;
    const PanelSide rows{product_.rows, row_blocks.capacity, tile_.rows, tile_.rows};
    const PanelSide columns{product_.columns, column_blocks.capacity, tile_.lanes, tile_.lanes};
    const PanelSide depth{all_depth_, depth_.capacity};
    tree::Body round;
    if (!is_right_packed_) round.push_back(pack(schedule_, product_.right, right_, columns, depth, target_));
    if (!is_left_packed_) round.push_back(pack(schedule_, product_.left, left_, rows, depth, target_));
    const Sweep across{is_right_packed_ ? 1 : product_.columns.size(), tile_.lanes};
    tree::Mma mma{product_.value, product_.left, product_.right, product_.rows};
    tree::Body sums;
    if (narrow_.groups) {
      mma.total = narrow_.groups->total;
      round = std::move(round) + stage_scales(rows, columns);
    } else {
      sums = stage_correction(schedule_, narrow_, left_, rows, 1, target_);
    }
    const std::vector<tree::Loop> rounds = loops_over(nest_, depth_, tiles);
    const tree::Body multiply = inside(loops_over(product_.columns, across, {.peels_tail = false}),
                                       multiply_rows(mma, product_.depth, tile_, groups_, lookaheads_));
    const Nest::ValueId result = mma.total.value_or(product_.value);
    const auto stage_sums = [&](const PanelSide& staged_rows, tree::Body body) {
      const int panel = add_panel(schedule_, nest_.values[result].dtype, staged_rows, columns, target_);
      return tree::Body{tree::Stage{result, panel, !rounds.empty() || mma.total, std::move(body)}};
    };
    const Sweep stores = sweep_of_stores(nest_, product_.columns, std::min(tile_.lanes, 2 * lanes_), sizes_);
    const tree::Body epilogue =
        inside(loops_over(product_.rows) + loops_over(product_.columns, stores), {all_stores(nest_)});
    if (rounds.empty() && depth_.capacity <= kShallowDepth) {
      const Blocking strips = block_loops(nest_, product_.rows, tile_.rows, tile_.rows, sizes_);
      const PanelSide strip{product_.rows, strips.capacity, tile_.rows, tile_.rows};
      sums = std::move(sums) + std::move(round) +
             inside(loops_over(nest_, strips, tiles), stage_sums(strip, multiply) + epilogue);
    } else {
      sums = std::move(sums) + stage_sums(rows, inside(rounds, std::move(round) + multiply)) + epilogue;
    }
    schedule_.body = inside(task_for_each(product_.batch) + loops_over(nest_, column_blocks, tasks) +
                                loops_over(nest_, row_blocks, tasks),
                            std::move(sums));
  }

  static bool runs_as_one(const Sweep& sweep, VariableSet loops) {
    return sweep.joined == loops.size() && !sweep.fused;
  }

  // Whether the left operand lies as packing would lay it out: each row along the depth, and the rows in
  // different sets of the cache. That does not matter if they are used for only a few tiles of columns.
  bool has_packed_rows() const {
    const std::optional<PlainRead> read = find_plain_read(nest_, product_.left);
    if (!read || read->converts || std::abs(read->stride(all_depth_.last()).value_or(0)) != 1 ||
        !runs_as_one(left_.depth, all_depth_) || !runs_as_one(left_.side, product_.rows))
      return false;
    const Expr pitch = read->index.coefficient(product_.rows.last()).value_or(0);
    return pitch.as_constant().value_or(0) % kAliasingBytes != 0 ||
           estimate(product_.columns) < kMinColumnsToTranspose;
  }

  int64_t panel_width() const { return nest_.extents[product_.columns.last()].as_constant().value_or(0); }

  // Whether the right operand lies in memory as packing would lay it out: in panels that are a whole number
  // of registers wide, each with its steps of the depth one after another. A Function's weights do.
  bool has_packed_columns() const {
    const std::optional<PlainRead> read = find_plain_read(nest_, product_.right);
    return read &&
           (!read->converts || read->bytes == byte_size(dtype_) ||
            estimate(product_.rows) <= kMaxRowsToConvert) &&
           std::abs(read->stride(product_.columns.last()).value_or(0)) == 1 &&
           runs_as_one(right_.depth, all_depth_) && panel_width() > 0 && panel_width() % lanes_ == 0 &&
           panel_width() * byte_size(dtype_) <= kMaxPanelBytes &&
           read->stride(all_depth_.last()) == panel_width();
  }

  // The index of an operand that is read where it lies, at its first field if it has several.
  tree::Lookahead place_of(Nest::ValueId operand) const {
    const Nest::Value& root = nest_.values[operand];
    const Nest::Value& load = nest_.values[find_plain_read(nest_, operand).value().load];
    return {load.slot,
            root.kind == Nest::Value::Kind::pack ? load.index.substitute(root.slot, 0) : load.index};
  }

  static Expr moved(const Expr& index, int variable, const Expr& steps) {
    return index + index.coefficient(variable).value_or(0) * steps;
  }

  // While the tiles go down the rows with one panel, the next comes from memory: after a block's last panel,
  // that is its first one at the next depth. Each iteration of the depth fetches just one of its steps, and
  // the tiles of rows take turns. Fetching them all for every tile would cost more than the wait.
  void prefetch_next_panel(const Blocking& columns) {
    const int within = product_.columns.last();
    const VariableSet panels = product_.columns - VariableSet::of(within);
    auto [memory, index] = place_of(product_.right);
    const Expr turn = mod(floor_div(Expr::variable(product_.rows.last()), tile_.rows), kDepthUnrolling);
    index = moved(index, product_.depth.last(), turn);
    if (!panels.empty()) {
      const Expr count = columns.loops.end()[-2].step;
      const Expr is_last = floor_div(mod(Expr::variable(panels.last()), count) + 1, count);
      const bool wraps = !loops_over(nest_, depth_, tree::Loop::Kind::tiles).empty() && count.is_constant();
      if (wraps) index = moved(index, product_.depth.last(), is_last * depth_.capacity);
      index = moved(index, panels.last(), wraps ? 1 - is_last * count : 1);
    } else {
      index = moved(index, product_.depth.last(), depth_.capacity);
    }
    const int64_t per_line = target_.caches.line / find_plain_read(nest_, product_.right)->bytes;
    for (int64_t lane = 0; lane < tile_.lanes; lane += per_line)
      lookaheads_.push_back({memory, moved(index, within, lane)});
  }

  struct Cut {
    int64_t limit;
    double count;
    double size;         // of the largest block
    double padded;       // of all of them together, in whole tiles
    double least_count;  // if a free outer loop, such as that over a batch, has one iteration
  };

  double estimate(VariableSet loops) const {
    double count = 1;
    for (const int variable : loops) count *= sizes_.approximate(span_of(nest_, variable));
    return count;
  }

  void prefetch(Nest::ValueId operand, const Packing& packing, VariableSet side) {
    const int steps = packing.transposes ? lanes_ : kPrefetchRows;
    const int depth = product_.depth.last();
    const auto [along, across] =
        packing.is_along_depth() ? std::pair(depth, side.last()) : std::pair(side.last(), depth);
    prefetch_ahead(nest_, operand, along, across, steps, sizes_, schedule_.load_prefetch);
  }

  // It does too little arithmetic to hide its misses.
  void prefetch_epilogue() {
    const int along = product_.columns.last();
    const int across = product_.rows.last();
    for (size_t id = 0; id < nest_.stores.size(); ++id) {
      const Nest::Store& store = nest_.stores[id];
      prefetch_ahead(nest_, store.value, along, across, kPrefetchRows, sizes_, schedule_.load_prefetch);
      if (nest_.memories[store.memory].is_scratch) continue;
      schedule_.store_prefetch[id] = prefetch_distance(store.index, nest_.memories[store.memory].dtype, along,
                                                       across, kPrefetchRows, sizes_);
    }
  }

  std::vector<Cut> cuts_of(VariableSet loops, int unit) {
    std::vector<Cut> cuts;
    const bool is_large = estimate(product_.rows | product_.columns | all_depth_) >= kMinLargeWork;
    // One packed operand then about fills the second cache, or the two of them do.
    const int64_t filling = target_.caches.level2 / kGemmDepthBytes * 33 / 32;
    const int64_t most =
        is_large ? std::min(filling, kMaxSideOfLargeWork) : std::min(filling * 6 / 11, kMaxSide);
    for (int64_t limit = std::max(most, 2 * int64_t{unit}); limit >= 2 * int64_t{unit};
         limit = limit * 3 / 4) {
      Cut cut{limit, 1, 1, 0, 1};
      for (const auto& [variable, step] : block_loops(nest_, loops, limit, unit, trial_).loops) {
        const double extent = estimate(VariableSet::of(variable));
        const double part = std::min(extent, trial_.approximate(step));
        cut.count *= std::ceil(extent / part);
        cut.size *= part;
        const bool may_be_one =
            variable == loops.first() && loops.size() > 1 && !nest_.extents[variable].is_constant();
        if (!may_be_one) cut.least_count *= std::ceil(extent / part);
      }
      const double whole = std::floor(estimate(loops) / cut.size);
      cut.padded = whole * padded(cut.size, unit) + padded(estimate(loops) - whole * cut.size, unit);
      if (cuts.empty() || cuts.back().size != cut.size) cuts.push_back(cut);
    }
    return cuts;
  }

  // Larger blocks pack less often, and smaller ones keep more cores busy.
  void try_blocks(const RegisterTile& tile) {
    const double depth = estimate(all_depth_);
    const double batch = estimate(product_.batch);
    double least_batch = 1;
    for (const int variable : product_.batch)
      least_batch *= static_cast<double>(nest_.extents[variable].as_constant().value_or(1));
    const std::vector<Cut> column_cuts = cuts_of(product_.columns, tile.lanes);
    for (const Cut& rows : cuts_of(product_.rows, tile.rows)) {
      for (const Cut& columns : column_cuts) {
        const double blocks = rows.count * columns.count;
        const double packing = estimate(product_.rows) * columns.count * left_.cost +
                               estimate(product_.columns) * rows.count * right_.cost;
        const double step =
            rows.padded / tile.rows * columns.padded / tile.lanes * tile.cycles() + kPackingStalls * packing;
        const double rounds = std::ceil(batch * blocks / target_.cores) + kSlackInTasks;
        // The plan serves a batch of 1 too, which should not leave cores idle.
        const double fewest = least_batch * rows.least_count * columns.least_count;
        const double waste = std::ceil(fewest / target_.cores) * target_.cores / fewest;
        const double time = rounds * (depth * step / blocks + kTaskOverhead) *
                            (fewest < batch * blocks ? (1 + waste) / 2 : 1);
        if (time >= best_time_) continue;
        best_time_ = time;
        tile_ = tile;
        row_limit_ = rows.limit;
        column_limit_ = columns.limit;
      }
    }
  }

  const NarrowProduct& narrow_;
  const Nest& nest_;
  const Product& product_;
  const ir::Target& target_;
  ir::SizeOracle& sizes_;
  ir::SizeOracle trial_;  // so that the cuts that lose leave no guard
  VariableSet groups_;
  VariableSet all_depth_;  // with the groups
  DType dtype_;
  int lanes_;       // of a register
  Blocking depth_;  // it alone decides the order of a sum, so it depends on nothing but the depth's extents
  Packing left_;
  Packing right_;
  bool is_left_packed_;
  bool is_right_packed_;
  ir::Schedule schedule_;
  RegisterTile tile_;
  std::vector<tree::Lookahead> lookaheads_;
  int64_t row_limit_ = 1;
  int64_t column_limit_ = 1;
  double best_time_ = std::numeric_limits<double>::infinity();
};

// Nothing, if the product is too thin or too small to gain by packing.
std::optional<NestPlan> plan_one_kernel(const Nest& nest, const Request& request) {
  ir::SizeOracle& sizes = request.sizes;
  const Product product = find_product(nest).value();
  const auto is_few = [&](VariableSet side) {
    return is_thin(nest, side) || sizes.is_at_most(iterations_of(nest, side), kTinyExtent);
  };
  if (estimate_iterations(nest, product.rows | product.columns | product.depth, sizes) < kMinTerms ||
      is_few(product.rows) || is_few(product.columns))
    return std::nullopt;
  std::optional<NarrowProduct> form = narrow_product(nest, product, request.target, sizes);
  if (!form) {
    const VariableSet lanes = product.rows | product.columns | product.depth;
    form = {.nest = nest, .product = product};
    use_register_tables(form->nest, form->product, lanes, request.target, sizes);
  }
  NestPlan plan;
  GemmScheduler(*form, request.target, sizes).add_to(plan);
  return plan;
}

}  // namespace

std::optional<NestPlan> plan_cpu_gemm(const Nest& nest, const Request& request) {
  const std::optional<Product> product = find_product(nest);
  if (!product) return std::nullopt;
  const bool is_deep = estimate_iterations(nest, product->depth, request.sizes) >= 2 * kDeepChunk;
  return plan_in_chunks(nest, *product, is_deep ? std::optional(kDeepChunk) : std::nullopt, request,
                        plan_one_kernel);
}

}  // namespace plait::passes
