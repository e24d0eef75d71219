// How a CPU convolves. A GEMM would pack each element of the image once for each tap. Here a task takes a
// rectangle of pixels, and for each block of the channels it stages that rectangle once, with its halo and
// its padding. Register tiles then read the stage at an offset for each tap. Their lanes lie along a row of
// pixels, or run on from one row into the next if that leaves fewer of them empty.
#include <algorithm>
#include <cmath>
#include <limits>

#include <absl/strings/str_cat.h>

#include "passes/cost/chunking.h"
#include "passes/cost/estimates.h"
#include "passes/nest/sliding_windows.h"
#include "passes/strategies/blocking.h"

namespace plait::passes {
namespace {

constexpr double kMinTerms = 1 << 14;
// With fewer filters, as in a depthwise convolution, a loop over the pixels does as well on long rows of wide
// elements, or with a stride.
constexpr int64_t kMinFilters = 3;
constexpr double kLongRow = 128;
constexpr int kMaxVectorsOfFewFilters = 8;
// A GEMM spends as long on packing an element as on multiplying it by so many filters, of the most that share
// it.
constexpr double kFiltersPerPacking = 45;
constexpr int64_t kMaxFilters = 256;
constexpr int64_t kMaxWidth = 256;
constexpr int64_t kMaxHeight = 32;
constexpr int64_t kMaxUnrolledTaps = 9;
constexpr int kPrefetchedChannels = 4;
// In cycles: of a staged vector of the image, with the wait for it; of a staged weight; of a task; and from
// one multiply-add to the next of the same sum.
constexpr double kLatency = 4;
constexpr double kStagingCost = 12;
constexpr double kWeightCost = 0.5;
constexpr double kTaskOverhead = 2000;
// Cores start late and run unevenly, so of two ways to cut, the finer one wins a near tie.
constexpr double kSlackInTasks = 0.15;

int64_t round_up(int64_t count, int64_t unit) { return (count + unit - 1) / unit * unit; }
double padded(double count, int64_t unit) {
  return std::ceil(count / static_cast<double>(unit)) * static_cast<double>(unit);
}

// The sums in registers, and the part of the result that a task takes.
struct Tiling {
  RegisterTile tile;
  int lines = 1;  // of pixels, that share the tile's lanes among them
  int64_t filters = 1;
  int64_t height = 1;
  int64_t width = 1;
  int64_t pitch = 0;  // if the lanes run on through whole rows: the length of a staged one, with its halo

  int lanes() const { return tile.lanes / lines; }
  // With the empty lanes.
  int64_t pixels() const {
    return pitch > 0 ? round_up((height - 1) * pitch + width, lanes()) : height * width;
  }
  // That hold what the last register tile reaches past the last row.
  int64_t rows_for(int lanes) const { return (lanes + pitch - 1) / pitch; }
};

class ConvolutionScheduler {
 public:
  ConvolutionScheduler(const NarrowProduct& form, const std::vector<SlidingAxis>& axes, const Image& image,
                       const ir::Target& target, ir::SizeOracle& sizes)
      : form_(form),
        nest_(form.nest),
        product_(form.product),
        image_(image),
        target_(target),
        sizes_(sizes),
        schedule_(nest_),
        dtype_(nest_.values[product_.value].dtype),
        lanes_(target.vector_bytes / byte_size(dtype_)),
        across_(product_.columns.last()),
        weights_(product_.rows.empty()
                     ? Packing{.depth = sweep_along(nest_, product_.left, product_.depth, lanes_, sizes)}
                     : choose_packing(nest_, product_.left, Operand::rows, product_.rows, product_.depth,
                                      target, sizes)) {
    for (const SlidingAxis& axis : axes) taps_.insert(axis.tap);
    if (axes.size() > 1) down_ = axes[axes.size() - 2].column;
    const std::optional<PlainRead> read = find_plain_read(nest_, product_.left);
    stages_weights_ = !read || read->converts || product_.rows.size() > 1 ||
                      std::abs(read->stride(product_.depth.last()).value_or(0)) != 1;
  }

  void add_to(NestPlan& plan) && {
    using enum tree::Loop::Kind;
    const Tiling tiling = choose_tiling();
    const Blocking filters = block_loops(nest_, product_.rows, tiling.filters, tiling.tile.rows, sizes_);
    const PanelSide rows{product_.rows, filters.capacity, tiling.tile.rows, tiling.tile.rows};
    // It alone decides the order of a sum, so it depends on nothing but the depth's extents.
    const Blocking channels = block_loops(
        nest_, product_.depth - taps_,
        std::max<int64_t>(9 * kGemmDepthBytes / 8 / byte_size(dtype_) / tap_count(), 1), 1, sizes_);
    tree::Body round = {stage_image(tiling, channels)};
    if (stages_weights_)
      round.push_back(pack(schedule_, product_.left, weights_, rows,
                           {product_.depth, channels.capacity * tap_count()}, target_));
    round = std::move(round) + multiply(tiling);

    const std::vector<tree::Loop> rounds = loops_over(nest_, channels, tiles);
    tree::Body body = stage_correction(schedule_, form_, weights_, rows, 1, target_);
    body.push_back(tree::Stage{product_.value, add_totals(tiling, rows), !rounds.empty(),
                               inside(rounds, std::move(round))});
    const Sweep stores{1, std::min(tiling.lanes(), 2 * lanes_)};
    std::vector<tree::Loop> task_loops = task_for_each(product_.batch | (product_.columns - pixels()));
    if (down_)
      task_loops.push_back({.kind = tasks, .variables = VariableSet::of(*down_), .tile = tiling.height});
    task_loops.push_back({.kind = tasks, .variables = VariableSet::of(across_), .tile = tiling.width});
    schedule_.body = inside(task_loops + loops_over(nest_, filters, tasks),
                            std::move(body) + inside(loops_over(product_.rows) + loops_over(pixels(), stores),
                                                     {all_stores(nest_)}));
    plan.add(
        std::move(schedule_),
        absl::StrCat("a direct convolution in blocks of ", filters.capacity, " filters x ", tiling.height,
                     " x ", tiling.width, " pixels x ", channels.capacity, " channels, register tiles of ",
                     tiling.tile.rows, " x ", tiling.lines, " x ", tiling.lanes(),
                     tiling.pitch > 0 ? " through whole rows" : "", describe_dots(form_)));
  }

 private:
  VariableSet pixels() const {
    return VariableSet::of(across_) | (down_ ? VariableSet::of(*down_) : VariableSet());
  }
  int64_t tap_count() const { return iterations_of(nest_, taps_).constant_term(); }
  double estimate(VariableSet loops) const {
    double count = 1;
    for (const int variable : loops) count *= sizes_.approximate(span_of(nest_, variable));
    return count;
  }

  // In cycles for each step of the depth.
  double time_of(const Tiling& tiling) const {
    const double filters = estimate(product_.rows);
    const double height = estimate(pixels() - VariableSet::of(across_));
    const double width = estimate(VariableSet::of(across_));
    const double filter_blocks = std::ceil(filters / static_cast<double>(tiling.filters));
    const double tasks = estimate(product_.batch | (product_.columns - pixels())) * filter_blocks *
                         std::ceil(height / static_cast<double>(tiling.height)) *
                         std::ceil(width / static_cast<double>(tiling.width));
    const double own_filters = padded(filters / filter_blocks, tiling.tile.rows);
    const auto own_pixels = static_cast<double>(tiling.pixels());
    const double staged =
        static_cast<double>((tiling.height + (down_ ? image_.axes[image_.axes.size() - 2].halo : 0)) *
                            round_up(tiling.width + image_.axes.back().halo, lanes_) *
                            iterations_of(nest_, image_.phases).constant_term()) /
        lanes_;
    const double step = own_filters / tiling.tile.rows * own_pixels / tiling.tile.lanes *
                            std::max(tiling.tile.cycles(), kLatency) +
                        staged * kStagingCost / static_cast<double>(tap_count()) + own_filters * kWeightCost;
    return (std::ceil(tasks / target_.cores) + kSlackInTasks) *
           (step + kTaskOverhead / estimate(product_.depth));
  }

  // Such lanes are right only where they read the stage, and an image that is the same along one of its
  // dimensions is not read from there. With few filters it matters more that lines of pixels share their
  // loads.
  bool can_run_on_through_rows() const {
    VariableSet staged = (product_.depth - taps_) | image_.phases;
    for (const ImageAxis& axis : image_.axes) staged.insert(axis.variable);
    const int64_t width = span_of(nest_, across_).as_constant().value_or(0);
    return down_ && nest_.values[image_.value].variables.includes(staged) && width > 1 &&
           width <= kMaxWidth && estimate(product_.rows) >= kMinFilters;
  }

  // A task's totals take at most a quarter of the second cache.
  Tiling choose_tiling() const {
    const auto width = static_cast<int64_t>(estimate(VariableSet::of(across_)));
    const auto height = static_cast<int64_t>(estimate(pixels() - VariableSet::of(across_)));
    const auto filters = static_cast<int64_t>(estimate(product_.rows));
    const int64_t room = target_.caches.level2 / 4 / byte_size(dtype_);
    Tiling best;
    double least = std::numeric_limits<double>::infinity();
    const auto consider = [&](const Tiling& tiling) {
      const bool is_smallest = tiling.height <= 2 * int64_t{tiling.lines} && tiling.width == tiling.lanes() &&
                               tiling.filters <= 4 * int64_t{tiling.tile.rows};
      const double time = time_of(tiling);
      if (time >= least || (tiling.filters * tiling.height * tiling.width > room && !is_smallest)) return;
      least = time;
      best = tiling;
    };
    const auto like_parts = [](int64_t all, int64_t most, int64_t unit) {
      const int64_t parts = (all + most - 1) / most;
      return round_up(std::max<int64_t>((all + parts - 1) / std::max<int64_t>(parts, 1), 1), unit);
    };
    const bool may_run_on = can_run_on_through_rows();
    const bool uses_dots = nest_.values[product_.left].kind == Nest::Value::Kind::pack;
    for (const RegisterTile& full : register_tiles(dtype_, target_, uses_dots)) {
      const auto rows = static_cast<int>(like_parts(filters, full.rows, 1));
      for (int64_t most_height = kMaxHeight; may_run_on && most_height >= 2; most_height /= 2) {
        for (int64_t most = kMaxFilters; most >= 2 * int64_t{rows}; most /= 2) {
          consider({{rows, full.lanes, full.registers},
                    1,
                    like_parts(filters, most, rows),
                    std::max<int64_t>(like_parts(height, most_height, 1), 2),
                    width,
                    width + image_.axes.back().halo});
        }
      }
      // Few filters leave registers for more pixels.
      const int registers = std::max(
          full.registers, std::min((target_.vector_registers - 2) / (rows + 1), kMaxVectorsOfFewFilters));
      for (int vectors = 1; vectors <= registers; vectors *= 2) {
        const auto lines = static_cast<int>(down_ ? like_parts(height, registers / vectors, 1) : 1);
        const RegisterTile tile{rows, lines * vectors * lanes_, lines * vectors};
        for (int64_t most_width = kMaxWidth; most_width >= tile.lanes / lines; most_width /= 2) {
          for (int64_t most_height = down_ ? kMaxHeight : 2; most_height >= std::max(lines, 2);
               most_height /= 2) {
            for (int64_t most = kMaxFilters; most >= 2 * int64_t{rows}; most /= 2) {
              // A tile of 1 would bind its loop.
              consider(
                  {tile, lines, like_parts(filters, most, rows),
                   down_ ? round_up(std::max<int64_t>(like_parts(height, most_height, lines), 2), lines) : 1,
                   like_parts(width, most_width, tile.lanes / lines)});
            }
          }
        }
      }
    }
    return best;
  }

  // The slowest dimension first. Each pitch is an odd number of cache lines, unless the tiling has its own.
  int add_buffer(DType dtype, std::vector<tree::Buffer::Dimension> dimensions, const Tiling& tiling) {
    if (tiling.pitch > 0) {
      tree::Buffer::Dimension& rows = dimensions.end()[-2];
      rows.tile = static_cast<int>(rows.capacity + tiling.rows_for(tiling.lanes()));
      rows.capacity = rows.tile + tiling.rows_for(lanes_);  // since they are cleared a vector at a time
      dimensions.back().capacity = tiling.pitch;
    }
    const int64_t line = target_.caches.line / byte_size(dtype);
    int64_t stride = 1;
    for (auto dimension = dimensions.rbegin(); dimension != dimensions.rend(); ++dimension) {
      dimension->stride = stride;
      stride = tiling.pitch > 0 && stride == 1
                   ? tiling.pitch
                   : (round_up(stride * dimension->capacity, line) / line | 1) * line;
    }
    return schedule_.add_buffer({ir::Space::local, dtype, std::move(dimensions)});
  }

  int add_totals(const Tiling& tiling, const PanelSide& rows) {
    std::vector<tree::Buffer::Dimension> dimensions = {
        {rows.loops, rows.capacity + rows.overrun, 1, rows.tile}};
    if (down_) dimensions.push_back({VariableSet::of(*down_), tiling.height, 1, tiling.lines});
    dimensions.push_back({VariableSet::of(across_), tiling.width, 1,
                          tiling.pitch > 0 ? static_cast<int>(tiling.pitch) : tiling.lanes()});
    return add_buffer(dtype_, std::move(dimensions), tiling);
  }

  tree::Stage stage_image(const Tiling& tiling, const Blocking& channels) {
    const VariableSet planes = (product_.depth - taps_) | image_.phases;
    std::vector<tree::Buffer::Dimension> dimensions = {
        {planes, channels.capacity * iterations_of(nest_, image_.phases).constant_term()}};
    std::vector<tree::Loop> loops = loops_over(planes);
    tree::Stage stage{.value = image_.value};
    for (const ImageAxis& axis : image_.axes) {
      const bool is_across = axis.index.variables().contains(across_);
      const int64_t columns = is_across                                     ? tiling.width
                              : axis.index.variables().intersects(pixels()) ? tiling.height
                                                                            : 1;
      // A last register tile may reach past the end of a row, where the stage is cleared a vector at a time.
      // Rows with a pitch of their own leave no room for that.
      const bool overruns =
          is_across && tiling.pitch == 0 && !ir::is_multiple_of(nest_.extents[across_], tiling.lanes());
      const int64_t reached = is_across ? round_up(columns + axis.halo, lanes_) : columns + axis.halo;
      dimensions.push_back({VariableSet::of(axis.variable), reached + (overruns ? lanes_ : 0), 1,
                            overruns ? static_cast<int>(reached) : 1});
      loops.push_back({.variables = VariableSet::of(axis.variable), .lanes = is_across ? lanes_ : 1});
      stage.regions.push_back({axis.variable, axis.index});
    }
    if (!(product_.depth - taps_).empty()) {
      prefetch_ahead(nest_, image_.value, image_.axes.back().variable, (product_.depth - taps_).last(),
                     kPrefetchedChannels, sizes_, schedule_.load_prefetch);
    }
    stage.buffer = add_buffer(nest_.values[image_.value].dtype, std::move(dimensions), tiling);
    stage.body = inside(std::move(loops), {tree::Compute{image_.value}});
    return stage;
  }

  tree::Body multiply(const Tiling& tiling) const {
    tree::Mma mma{product_.value, product_.left, product_.right, product_.rows, loops_over(product_.depth)};
    // Unrolled rows of taps share their loads, which then wait in registers. Many filters leave none for
    // that.
    const int64_t most_taps = tiling.tile.rows < kMinFilters ? kMaxUnrolledTaps : 0;
    int64_t unrolled = 1;
    for (auto loop = mma.depth.rbegin(); loop != mma.depth.rend() && taps_.includes(loop->variables);
         ++loop) {
      const int64_t taps = nest_.extents[loop->variable()].constant_term();
      if (unrolled > 1 && unrolled * taps > most_taps) break;
      unrolled *= taps;
      loop->copies = static_cast<int>(taps);
    }
    std::vector<tree::Loop> loops;
    if (down_ && tiling.pitch == 0)
      loops.push_back({.variables = VariableSet::of(*down_), .copies = tiling.lines, .peels_tail = false});
    loops.push_back({.variables = tiling.pitch > 0 ? pixels() : VariableSet::of(across_),
                     .pitch = tiling.pitch,
                     .lanes = tiling.lanes(),
                     .peels_tail = false});
    if (!product_.rows.empty())
      loops.push_back({.variables = product_.rows, .copies = tiling.tile.rows, .peels_tail = false});
    return inside(std::move(loops), {mma});
  }

  const NarrowProduct& form_;
  const Nest& nest_;
  const Product& product_;
  const Image& image_;
  const ir::Target& target_;
  ir::SizeOracle& sizes_;
  ir::Schedule schedule_;
  DType dtype_;
  int lanes_;   // of a register
  int across_;  // the loop along a row of pixels
  std::optional<int> down_;
  VariableSet taps_;
  Packing weights_;
  bool stages_weights_ = false;
};

// The lanes that a direct convolution multiplies, over those that a GEMM does.
double lanes_beside_gemm(const Nest& nest, const Product& product, const std::vector<SlidingAxis>& axes,
                         const Request& request) {
  const int lanes = request.target.vector_bytes / byte_size(nest.values[product.value].dtype);
  const auto extent = [&](VariableSet loops) { return estimate_iterations(nest, loops, request.sizes); };
  const auto& [column, tap, stride, dilation] = axes.back();
  const double width = extent(VariableSet::of(column));
  const double height = axes.size() > 1 ? extent(VariableSet::of(axes.end()[-2].column)) : 1;
  const double halo = std::floor((extent(VariableSet::of(tap)) - 1) * static_cast<double>(dilation) /
                                 static_cast<double>(stride));
  const double of_an_image =
      std::min(height * padded(width, lanes), padded((height - 1) * (width + halo) + width, lanes));
  const double columns = extent(product.columns);
  return of_an_image * columns / (height * width) / padded(columns, lanes);
}

// Whether the lanes that short rows leave empty cost less than a GEMM's packing. The two sum in different
// orders, so only the shape decides.
bool is_worth_staging(const Nest& nest, const Product& product, const std::vector<SlidingAxis>& axes,
                      const Request& request) {
  const SlidingAxis& across = axes.back();
  const double width = estimate_iterations(nest, VariableSet::of(across.column), request.sizes);
  const double filters = estimate_iterations(nest, product.rows, request.sizes);
  if (filters * estimate_iterations(nest, product.batch | product.columns | product.depth, request.sizes) <
      kMinTerms)
    return false;
  if (filters >= kMinFilters)
    return lanes_beside_gemm(nest, product, axes, request) <
           1 + kFiltersPerPacking / std::min(filters, static_cast<double>(kMaxFilters));
  const std::vector<bool> needed = needed_by(nest, {&product.right, 1});
  bool converts = false;
  for (Nest::ValueId id = 0; id < nest.value_count(); ++id)
    converts |= needed[id] && nest.values[id].op == ir::Op::cast;
  return across.stride == 1 && width > ir::kTinyExtent && (width < kLongRow || converts);
}

}  // namespace

std::optional<NestPlan> plan_convolution(const Nest& nest, const Request& request) {
  const std::optional<Product> product = find_product(nest);
  const auto is_fixed = [](const Expr& extent) { return extent.variables().empty(); };
  if (!product || !std::ranges::all_of(nest.extents, is_fixed)) return std::nullopt;
  const std::vector<SlidingAxis> axes = find_sliding_axes(nest, *product);
  if (axes.empty() || !is_worth_staging(nest, *product, axes, request)) return std::nullopt;

  // Words take adjacent channels, and the loops keep their numbers.
  const VariableSet channels = product->depth & VariableSet::below(axes.front().tap);
  std::optional<NarrowProduct> form;
  if (!channels.empty())
    form = narrow_product(nest, *product, request.target, request.sizes, channels.last());
  if (!form) form = {.nest = nest, .product = *product};

  const Image image = separate_image(form->nest, form->product.right, axes, request.sizes);
  form->find_values();
  NestPlan plan;
  ConvolutionScheduler(*form, axes, image, request.target, request.sizes).add_to(plan);
  return plan;
}

}  // namespace plait::passes
