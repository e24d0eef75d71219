// How a CPU multiplies a few rows by a large matrix. It does not pack the matrix: it reads that once, as fast
// as memory gives it, and converts or unpacks it on the way into register tiles.
//
// Vectors run the way that the matrix lies. Along the depth, each sum has lanes, which are added up at the
// end. Along the columns, a tile takes a few steps of the depth at a time, and its totals wait in the cache.
// Either way a task reads several rows of the matrix side by side, since the hardware prefetches only so far
// along one.
#include <algorithm>
#include <bit>
#include <cmath>

#include <absl/strings/str_cat.h>

#include "passes/cost/estimates.h"
#include "passes/nest/bit_fields.h"
#include "passes/nest/register_tables.h"
#include "passes/nest/sliding_windows.h"
#include "passes/strategies/blocking.h"

namespace plait::passes {
namespace {

constexpr int kStreams = 4;
constexpr double kMinMatrix = 1 << 14;
// Packing the matrix pays from so many rows on, and for any that are not thin if the second cache holds it.
constexpr int64_t kMaxRows = 31;
constexpr double kMinMatrixForMoreRows = 1 << 17;
constexpr double kMinColumnsForMoreRows = 128;
// Of the matrix, along the vector lanes and across them.
constexpr double kMinLength = 64;
constexpr double kMinCount = 16;
// Of a task whose lanes run along the columns: a shorter piece of a row is not worth a trip to memory.
constexpr double kMinPieceOfRow = 128;
// So few rows stay in the first cache at any usual depth. More are taken a block of the depth at a time.
constexpr int kFewRows = 4;
constexpr int64_t kDepthOfFewRows = 1 << 14;
constexpr int64_t kDepthBlock = 512;
constexpr int kMaxVectors = 4;
// All tiles of rows take so many steps of a panel before any goes on, so that memory is never idle for long.
constexpr int64_t kPanelSteps = 16;
// Steps of the depth that lie no further apart are one stream, as in a Function's panels.
constexpr int64_t kMaxPanelBytes = 256;
// Of the matrix's elements that one iteration of the innermost loop unpacks. It bounds the code.
constexpr int64_t kMaxUnpackedVectors = 32;
constexpr int64_t kMaxStagedGroups = 2048;
// Tasks share out the depth, and not the columns, of a matrix with rows as short as this. Each takes a chunk
// of so many elements.
constexpr double kShortRow = 4096;
constexpr double kShortRowOfSeveral = 512;  // where each chunk leaves several rows of partial sums
constexpr double kChunkElements = 1 << 17;
constexpr double kMinChunks = 4;

int64_t ceil_ratio(int64_t a, int64_t b) { return (a + b - 1) / b; }

struct Gemv {
  NarrowProduct form;  // its rows are the few
  VariableSet fields;  // see bit_fields.h
  bool along_depth = false;
  Sweep sweep;  // of the loops that the vectors run along
};

VariableSet last_of(VariableSet loops, int count) {
  while (loops.size() > count) loops.erase(loops.first());
  return loops;
}

void choose_vectors(Gemv& gemv, const Request& request) {
  const auto& [nest, product, correction, groups] = gemv.form;
  const Packing matrix = choose_packing(nest, product.right, Operand::rows, product.columns, product.depth,
                                        request.target, request.sizes);
  gemv.along_depth = matrix.is_along_depth();
  gemv.sweep = gemv.along_depth ? matrix.depth : matrix.side;
  // The left operand's indices may not run on as the matrix's do.
  if (gemv.along_depth && !gemv.sweep.fused) gemv.sweep.joined = 1;
}

std::optional<Product> with_few_rows(const Nest& nest, ir::SizeOracle& sizes) {
  const std::optional<Product> product = find_product(nest);
  if (!product) return std::nullopt;
  for (const Product& way : {*product, transposed(*product)}) {
    if (is_thin(nest, way.rows)) return way;
  }
  for (const Product& way : {*product, transposed(*product)}) {
    if (estimate_iterations(nest, way.columns, sizes) >= kMinColumnsForMoreRows &&
        estimate_iterations(nest, way.columns | way.depth, sizes) >= kMinMatrixForMoreRows &&
        sizes.is_at_most(iterations_of(nest, way.rows), kMaxRows))
      return way;
  }
  return std::nullopt;
}

std::optional<Gemv> find_gemv(const Nest& original, const Request& request) {
  ir::SizeOracle& sizes = request.sizes;
  const std::optional<Product> found = with_few_rows(original, sizes);
  if (!found || found->columns.empty()) return std::nullopt;
  // The few rows may be the windows of a small image. Every task would gather them again.
  if (!is_thin(original, found->rows) && !find_sliding_axes(original, transposed(*found)).empty())
    return std::nullopt;
  // A matrix whose reads have conditions is the windows of a convolution, or holds fields.
  Gemv gemv{{.nest = original, .product = *found}};
  auto& [nest, product, correction, groups] = gemv.form;
  separate_fields(nest, product, sizes);
  gemv.fields = find_field_loops(nest, product, sizes);
  const std::optional<Nest::ValueId> load = find_matrix_load(nest, product, sizes);
  const bool is_windows =
      !load ||
      !nest.values[*load].index.variables().includes((product.columns | product.depth) - gemv.fields) ||
      !std::ranges::all_of(nest.values[*load].conditions, [&](const Expr& condition) {
        return gemv.fields.includes(condition.variables());
      });
  if (is_windows && (product.depth.size() > 1 || !is_thin(nest, product.rows))) return std::nullopt;

  choose_vectors(gemv, request);
  double length = estimate_iterations(nest, product.columns, sizes);
  double count = estimate_iterations(nest, product.depth, sizes);
  if (gemv.along_depth) std::swap(length, count);
  if (length < kMinLength || count < kMinCount || length * count < kMinMatrix) return std::nullopt;

  const VariableSet lanes = last_of(gemv.along_depth ? product.depth : product.columns, gemv.sweep.joined);
  std::optional<NarrowProduct> narrow = narrow_product(original, *found, request.target, sizes);
  // Only a GEMM scales the sums of groups. With a thin side that would cost more than the dot instructions
  // save.
  if (narrow && narrow->groups && !sizes.is_at_most(iterations_of(nest, product.rows), kThinSide))
    return std::nullopt;
  if (use_register_tables(nest, product, lanes, request.target, sizes)) return gemv;
  if (narrow && !narrow->groups) {
    gemv = {*std::move(narrow)};
    choose_vectors(gemv, request);
    // Words that are put together from several rows of the matrix are better packed once for many rows.
    if (!gemv.along_depth && !find_plain_read(nest, product.right) && !is_thin(nest, product.rows))
      return std::nullopt;
  }
  return gemv;
}

class GemvScheduler {
 public:
  GemvScheduler(const Gemv& gemv, const ir::Target& target, ir::SizeOracle& sizes)
      : gemv_(gemv),
        nest_(gemv.form.nest),
        product_(gemv.form.product),
        target_(target),
        sizes_(sizes),
        schedule_(nest_),
        dtype_(nest_.values[product_.value].dtype),
        read_(find_plain_read(nest_, product_.right)),
        known_rows_(iterations_of(nest_, product_.rows).as_constant()),
        rows_(known_rows_.value_or(kMaxRows)),
        sweep_(gemv.sweep),
        fields_(gemv.fields - (gemv.along_depth ? product_.columns | last_of(product_.depth, sweep_.joined)
                                                : last_of(product_.columns, sweep_.joined))) {}

  void add_to(NestPlan& plan) && {
    using enum tree::Loop::Kind;
    const int one_register = sweep_.lanes;
    choose_tile();
    const Blocking columns = share_columns();
    const PanelSide rows{product_.rows, rows_, tile_rows_, tile_rows_};

    Packing left;
    if (!product_.rows.empty())
      left =
          choose_packing(nest_, product_.left, Operand::rows, product_.rows, product_.depth, target_, sizes_);
    if (product_.rows.empty() || (gemv_.along_depth && !left.is_along_depth()))
      left = {.depth = sweep_along(nest_, product_.left, product_.depth, one_register, sizes_)};
    tree::Body round;
    std::vector<tree::Loop> rounds;
    if (stages_left()) {
      const Blocking depth =
          block_loops(nest_, product_.depth, staged_depth(), 4 * int64_t{one_register}, sizes_);
      rounds = loops_over(nest_, depth, tiles);
      round.push_back(pack(schedule_, product_.left, left, rows,
                           {product_.depth, depth.capacity + sweep_.lanes}, target_));
    }
    round = std::move(round) +
            (gemv_.along_depth ? multiply_along_depth(!rounds.empty()) : multiply_along_columns());

    tree::Body body = stage_correction(schedule_, gemv_.form, left, rows, 1, target_);
    const PanelSide totals{product_.columns, columns.capacity, std::max(sweep_.lanes, streams_)};
    body.push_back(tree::Stage{product_.value, add_panel(schedule_, dtype_, rows, totals, target_),
                               !gemv_.along_depth || !rounds.empty(), inside(rounds, std::move(round))});
    // Loops run on into one another only if the inner one is whole, and a task cuts the loop inside the
    // fields.
    const Sweep stores = copies_of(product_.columns) > 1
                             ? Sweep{1, one_register}
                             : sweep_of_stores(nest_, product_.columns, one_register, sizes_);
    schedule_.body =
        inside(task_for_each(product_.batch) + loops_over(nest_, columns, tasks),
               std::move(body) + inside(loops_over(product_.rows) + loops_over(product_.columns, stores),
                                        {all_stores(nest_)}));
    const bool has_tables =
        std::ranges::count(nest_.values, Nest::Value::Kind::lookup, &Nest::Value::kind) > 0;
    plan.add(std::move(schedule_),
             absl::StrCat("a matrix read once, ", streams_, " rows at a time, ",
                          gemv_.along_depth ? "along" : "across", " the depth, ", columns.capacity,
                          " results a task", describe_dots(gemv_.form),
                          has_tables ? ", with its codes looked up in a register" : ""));
  }

 private:
  int64_t copies_of(VariableSet loops) const { return iterations_of(nest_, fields_ & loops).constant_term(); }
  // From smaller operands, as a table of distances is.
  bool computes_matrix() const {
    return std::ranges::none_of(nest_.values, [&](const Nest::Value& value) {
      return value.reads_memory() && value.variables.intersects(product_.columns) &&
             value.variables.intersects(product_.depth);
    });
  }
  bool is_in_panels() const {
    const int64_t stride = read_ ? read_->stride(product_.depth.last()).value_or(0) : 0;
    return stride > 0 && stride * byte_size(dtype_) <= kMaxPanelBytes;
  }

  // The sums take up to three quarters of the registers. Rows whose number is not known go four at a time.
  void choose_tile() {
    const int64_t sums = target_.vector_registers * 3 / 4 / copies_of(product_.columns);
    const int64_t most_rows = std::max<int64_t>(std::min<int64_t>(sums / 2, !gemv_.along_depth || !read_ ? 8
                                                                            : rows_ > 12                 ? 4
                                                                                                         : 6),
                                                1);
    tile_rows_ = static_cast<int>(known_rows_ ? ceil_ratio(rows_, ceil_ratio(rows_, most_rows))
                                              : std::min<int64_t>(most_rows, 4));
    const int64_t vectors =
        std::max<int64_t>(std::min(sums / tile_rows_, kMaxUnpackedVectors / copies_of(fields_)), 1);
    if (gemv_.along_depth) {
      streams_ = static_cast<int>(
          std::bit_floor<uint64_t>(std::min<int64_t>(vectors, read_ ? kStreams : 2 * kStreams)));
      if (read_ && !sweep_.fused && 2 * tile_rows_ * streams_ <= target_.vector_registers / 2 &&
          !stages_left())
        sweep_.lanes *= 2;
      return;
    }
    streams_ = !read_                                                                       ? 4 * kStreams
               : rows_ == 1 || nest_.values[product_.right].kind == Nest::Value::Kind::pack ? kStreams
                                                                                            : 2 * kStreams;
    int64_t run =
        iterations_of(nest_, last_of(product_.columns, sweep_.joined)).as_constant().value_or(kMinPieceOfRow);
    // Narrower tiles let more cores share the arithmetic.
    if (computes_matrix()) run = std::min(run, ceil_ratio(run, target_.cores) + sweep_.lanes - 1);
    sweep_.lanes *= static_cast<int>(
        std::bit_floor<uint64_t>(std::clamp<int64_t>(std::min(vectors, run / sweep_.lanes), 1, kMaxVectors)));
  }

  // A task's totals take half of the first cache at most, or an eighth of the second if there are several
  // rows.
  Blocking share_columns() {
    const int64_t cache = rows_ == 1 ? target_.caches.level1 : target_.caches.level2 / 4;
    const double most = static_cast<double>(cache) / 8 /
                        static_cast<double>(std::max<int64_t>(rows_, gemv_.along_depth ? 4 : 1));
    const int64_t unit = gemv_.along_depth ? streams_ : sweep_.lanes;
    // Each core gets as many tasks as the others.
    const double columns = sizes_.approximate(iterations_of(nest_, product_.columns));
    const double cores = std::ceil((gemv_.along_depth ? 2 : 1) * target_.cores /
                                   estimate_iterations(nest_, product_.batch, sizes_));
    const double piece =
        std::max(columns / (std::ceil(columns / most / cores) * cores),
                 gemv_.along_depth || computes_matrix() ? static_cast<double>(unit) : kMinPieceOfRow);
    const int64_t limit = ceil_ratio(static_cast<int64_t>(std::ceil(piece)), unit) * unit;
    // A task takes all the fields of its words.
    const int64_t fields = copies_of(product_.columns);
    Blocking blocking =
        block_loops(nest_, product_.columns - fields_, std::max(limit / fields, unit), unit, sizes_);
    blocking.capacity *= fields;
    return blocking;
  }

  // It is read where it lies if that takes one load, and few rows compete for the sets of the cache.
  bool stages_left() const {
    const std::optional<PlainRead> left = find_plain_read(nest_, product_.left);
    return !left || left->converts || rows_ > kFewRows || product_.rows.size() > 1 ||
           (gemv_.along_depth && (sweep_.fused || left->stride(product_.depth.last()) != 1));
  }

  // It orders a sum, so it follows the shape alone.
  int64_t staged_depth() const {
    return rows_ <= kFewRows ? kDepthOfFewRows : gemv_.along_depth ? kDepthBlock : 8 * kDepthBlock;
  }

  tree::Body multiply_tiles(std::vector<tree::Loop> depth) const {
    tree::Mma mma{product_.value, product_.left, product_.right, product_.rows,
                  with_copies_of_fields(std::move(depth))};
    if (product_.rows.empty()) return {mma};
    return inside({{.variables = product_.rows, .copies = tile_rows_, .peels_tail = false}}, {mma});
  }

  std::vector<tree::Loop> with_copies_of_fields(std::vector<tree::Loop> loops) const {
    for (tree::Loop& loop : loops) {
      if (fields_.includes(loop.variables)) loop.copies = static_cast<int>(copies_of(loop.variables));
    }
    return loops;
  }

  // Each load of the matrix and of its scales, so many steps ahead along the last of the loops. A load that
  // is the same all along that one goes one step ahead along the last that it depends on.
  void prefetch_matrix(VariableSet loops, int64_t steps) {
    const std::vector<bool> needed = needed_by(nest_, {&product_.right, 1});
    for (Nest::ValueId id = 0; id < nest_.value_count(); ++id) {
      const Nest::Value& load = nest_.values[id];
      const VariableSet own = load.index.variables() & loops;
      if (!needed[id] || load.kind != Nest::Value::Kind::load || own.empty() ||
          !load.variables.intersects(product_.depth) || !load.variables.intersects(product_.columns))
        continue;
      if (const std::optional<Expr> stride = load.index.coefficient(own.last());
          stride && stride->variables().empty())
        schedule_.load_prefetch[id] = *stride * (own.last() == loops.last() ? steps : 1);
    }
  }

  // What the matrix's elements are scaled by changes with each few vectors, and is cheaper to convert in
  // vectors of its own than one number at a time.
  tree::Body stage_scales(VariableSet groups) {
    const int64_t most = iterations_of(nest_, groups | fields_).as_constant().value_or(kMaxStagedGroups + 1);
    if (groups.empty() || most > kMaxStagedGroups) return {};
    const auto is_uniform = [&](const Nest::Value& value) {
      return (product_.batch | product_.columns | groups | fields_).includes(value.variables);
    };
    const std::vector<bool> needed = needed_by(nest_, {&product_.right, 1});
    std::vector<bool> is_scale(nest_.values.size());
    for (Nest::ValueId id = 0; id < nest_.value_count(); ++id) {
      if (!needed[id] || is_uniform(nest_.values[id])) continue;
      for (const Nest::ValueId operand : nest_.values[id].operands) {
        const Nest::Value& value = nest_.values[operand];
        is_scale[operand] = is_uniform(value) && value.kind == Nest::Value::Kind::compute &&
                            value.dtype == dtype_ && value.variables.includes(product_.columns) &&
                            value.variables.includes(groups);
      }
    }
    tree::Body stages;
    for (Nest::ValueId id = 0; id < nest_.value_count(); ++id) {
      if (!is_scale[id]) continue;
      const VariableSet loops = nest_.values[id].variables & product_.depth;
      const Packing packing{
          .depth = sweep_along(nest_, id, loops, target_.vector_bytes / byte_size(dtype_), sizes_)};
      stages.push_back(pack(schedule_, id, packing, {product_.columns, streams_, 0, streams_},
                            {loops, iterations_of(nest_, loops).constant_term()}, target_));
    }
    return stages;
  }

  // Each stream is a column, and has sums of its own.
  tree::Body multiply_along_depth(bool accumulates) {
    std::vector<tree::Loop> depth = loops_over(product_.depth, sweep_);
    // The few steps that share a scale are unrolled, so that they share what is computed from it.
    const int64_t length = iterations_of(nest_, depth.back().variables).as_constant().value_or(0);
    const int64_t steps = length % sweep_.lanes == 0 ? length / sweep_.lanes : 0;
    if (depth.size() > 1 && steps > 1 && steps * copies_of(fields_) <= kMaxUnpackedVectors / kStreams) {
      depth.back().copies = static_cast<int>(steps);
      streams_ =
          static_cast<int>(std::min<int64_t>(streams_, kMaxUnpackedVectors / steps / copies_of(fields_)));
    }
    prefetch_matrix(product_.columns, streams_);
    const VariableSet groups = product_.depth - depth.back().variables - fields_;
    // The fields of one word follow one another, and share its load.
    std::ranges::stable_partition(depth,
                                  [&](const tree::Loop& loop) { return !fields_.includes(loop.variables); });
    const VariableSet column = VariableSet::of(product_.columns.last());
    // The totals past the end of one run of columns are the first of the next. They may be written, but not
    // added to.
    const bool peels_tail = accumulates && product_.columns.size() > 1;
    const tree::Loop tiles{.kind = tree::Loop::Kind::tiles, .variables = column, .tile = streams_};
    return inside(
        loops_over(product_.columns - column) + std::vector{tiles},
        stage_scales(groups) + inside({{.variables = column, .copies = streams_, .peels_tail = peels_tail}},
                                      multiply_tiles(std::move(depth))));
  }

  // Each stream is a step of the depth, and all add to the same totals.
  tree::Body multiply_along_columns() {
    const std::vector<tree::Loop> columns = with_copies_of_fields(loops_over(product_.columns, sweep_));
    if (is_in_panels()) {
      streams_ = 1;
      prefetch_matrix(product_.depth, 2 * kPanelSteps);
      const Blocking steps = block_loops(nest_, product_.depth, kPanelSteps, 1, sizes_);
      return inside(std::vector(columns.begin(), columns.end() - 1) +
                        loops_over(nest_, steps, tree::Loop::Kind::tiles) + std::vector{columns.back()},
                    multiply_tiles(loops_over(product_.depth)));
    }
    // With so little arithmetic, the hardware prefetches well enough along a few long runs.
    if (read_ && product_.depth.size() == 1 && rows_ == 1) {
      return inside(loops_over(product_.depth, {}, {.copies = streams_, .far_apart = true}) + columns,
                    multiply_tiles({}));
    }
    const Blocking steps = block_loops(nest_, product_.depth - fields_, streams_, 1, sizes_);
    prefetch_matrix(product_.depth - fields_, steps.capacity);
    // What a field of the columns is scaled by is computed in each iteration, so several steps share one.
    const int shared = copies_of(product_.columns) > 1 && copies_of(product_.depth) == 1 ? kStreams : 1;
    return inside(loops_over(nest_, steps, tree::Loop::Kind::tiles) + columns,
                  multiply_tiles(loops_over(product_.depth, {}, {.copies = shared})));
  }

  const Gemv& gemv_;
  const Nest& nest_;
  const Product& product_;
  const ir::Target& target_;
  ir::SizeOracle& sizes_;
  ir::Schedule schedule_;
  DType dtype_;
  std::optional<PlainRead> read_;  // of the matrix
  std::optional<int64_t> known_rows_;
  int64_t rows_;  // at most
  Sweep sweep_;
  VariableSet fields_;  // those that get copies of the code, and no lanes
  int tile_rows_ = 1;
  int streams_ = 1;
};

std::optional<NestPlan> plan_one_kernel(const Nest& nest, const Request& request) {
  const std::optional<Gemv> gemv = find_gemv(nest, request);
  if (!gemv) return std::nullopt;
  NestPlan plan;
  GemvScheduler(*gemv, request.target, request.sizes).add_to(plan);
  return plan;
}

}  // namespace

std::optional<NestPlan> plan_gemv(const Nest& nest, const Request& request) {
  const std::optional<Gemv> gemv = find_gemv(nest, request);
  if (!gemv) return std::nullopt;
  const Product product = with_few_rows(nest, request.sizes).value();
  const double row = estimate_iterations(nest, product.columns, request.sizes);
  const double depth = estimate_iterations(nest, product.depth, request.sizes);
  const double short_row = iterations_of(nest, product.rows) == 1 ? kShortRow : kShortRowOfSeveral;
  const bool shares_depth = !gemv->along_depth && product.depth.size() == 1 && product.columns.size() == 1 &&
                            row <= short_row && row * depth >= kMinChunks * kChunkElements;
  return plan_in_chunks(nest, product, shares_depth ? std::optional(kChunkElements / row) : std::nullopt,
                        request, plan_one_kernel);
}

}  // namespace plait::passes
