// How a CPU multiplies a few vectors by a large matrix. It packs nothing, and reads the matrix once, as fast
// as memory gives it.
//
// The hardware prefetches only so far along one run of addresses. So a task divides its rows of the matrix
// into several parts, and reads a row of each side by side.
#include <algorithm>
#include <cmath>

#include <absl/strings/str_cat.h>

#include "passes/cost/estimates.h"
#include "passes/strategies/blocking.h"

namespace plait::passes {
namespace {

constexpr int kParts = 4;
constexpr double kMinMatrix = 1 << 14;
// Of the matrix, along the vector lanes and across them.
constexpr double kMinLength = 64;
constexpr double kMinCount = 16;
// Of a task whose lanes run along the columns: a shorter piece of a row is not worth a trip to memory.
constexpr double kMinPieceOfRow = 128;
// With arithmetic for more vectors than this, too few loads are in flight unless they are asked for early.
constexpr int kMaxRowsWithoutPrefetch = 4;
constexpr int kPrefetchBytes = 1024;
// Tasks share out the depth, and not the columns, of a matrix with rows as short as this. Each takes a chunk
// of so many elements.
constexpr double kShortRow = 4096;
constexpr double kChunkElements = 1 << 17;
constexpr double kMinChunks = 4;

struct Gemv {
  Product product;  // its rows are the few, with constant extents; its depth is one loop
  Packing matrix;   // which way its vectors run
};

std::optional<Gemv> find_gemv(const Nest& nest, const Request& request) {
  std::optional<Product> product = find_product(nest);
  if (product && !is_thin(nest, product->rows)) product = transposed(*product);
  if (!product || !is_thin(nest, product->rows) || product->columns.empty() || product->depth.size() != 1)
    return std::nullopt;
  const Packing matrix = choose_packing(nest, product->right, Operand::rows, product->columns, product->depth,
                                        request.target, request.sizes);
  double length = estimate_iterations(nest, product->columns, request.sizes);
  double count = estimate_iterations(nest, product->depth, request.sizes);
  if (matrix.is_along_depth()) std::swap(length, count);
  if (length < kMinLength || count < kMinCount || length * count < kMinMatrix) return std::nullopt;
  return Gemv{*product, matrix};
}

void prefetch_matrix(ir::Schedule& schedule, const Gemv& gemv) {
  const Product& product = gemv.product;
  const int along = (gemv.matrix.is_along_depth() ? product.depth : product.columns).last();
  for (Nest::ValueId id = 0; id < schedule.nest.value_count(); ++id) {
    const Nest::Value& load = schedule.nest.values[id];
    if (load.kind == Nest::Value::Kind::load && load.variables.includes(product.depth | product.columns) &&
        load.index.coefficient(along) == Expr(1))
      schedule.load_prefetch[id] = kPrefetchBytes / byte_size(load.dtype);
  }
}

// Along the depth, each part is some of the columns, and has sums of its own. Along the columns, each part is
// some of the depth, and all add to the same totals.
tree::Body multiply(const Nest& nest, const Gemv& gemv, int parts) {
  const Product& product = gemv.product;
  std::vector<tree::Loop> rows = loops_over(product.rows);
  for (tree::Loop& loop : rows) loop.copies = static_cast<int>(nest.extents[loop.variable()].constant_term());
  tree::Mma mma{product.value, product.left, product.right, product.rows};
  if (!gemv.matrix.is_along_depth()) {
    return inside(loops_over(product.depth, {}, {.copies = parts, .far_apart = true}) +
                      loops_over(product.columns, gemv.matrix.side) + rows,
                  {mma});
  }
  mma.depth = tree::Loop{.variables = product.depth, .lanes = gemv.matrix.depth.lanes};
  return inside(loops_over(product.columns, gemv.matrix.side,
                           {.copies = parts, .far_apart = true, .peels_tail = false}) +
                    rows,
                {mma});
}

std::optional<NestPlan> plan_one_kernel(const Nest& nest, const Request& request) {
  std::optional<Gemv> gemv = find_gemv(nest, request);
  if (!gemv) return std::nullopt;
  const ir::Target& target = request.target;
  ir::SizeOracle& sizes = request.sizes;
  const Product& product = gemv->product;
  const bool along_depth = gemv->matrix.is_along_depth();
  const auto rows = static_cast<int>(iterations_of(nest, product.rows).constant_term());

  // The sums leave half of the registers free.
  const int sums = target.vector_registers / 2;
  const int parts = along_depth ? std::clamp(sums / rows, 1, kParts) : kParts;
  int& lanes = (along_depth ? gemv->matrix.depth : gemv->matrix.side).lanes;
  const int one_register = lanes;
  if (2 * rows * kParts <= sums) lanes *= 2;

  // A task's totals of f32 take half of the first cache at most.
  const double most = static_cast<double>(target.caches.level1) / 8 / std::max(rows, along_depth ? 4 : 1);
  const int unit = along_depth ? parts : lanes;
  const double pieces =
      std::ceil((along_depth ? 2 : 1) * target.cores / estimate_iterations(nest, product.batch, sizes));
  const double piece =
      std::max(std::min(sizes.approximate(iterations_of(nest, product.columns)) / pieces, most),
               along_depth ? unit : kMinPieceOfRow);
  const Blocking columns =
      block_loops(nest, product.columns, static_cast<int64_t>(std::ceil(piece / unit)) * unit, unit, sizes);

  ir::Schedule schedule(nest);
  if (rows > kMaxRowsWithoutPrefetch) prefetch_matrix(schedule, *gemv);
  const int totals = add_panel(schedule, nest.values[product.value].dtype, {product.rows, rows},
                               {product.columns, columns.capacity, std::max(lanes, parts)}, target);
  const Sweep stores = sweep_of_stores(nest, product.columns, one_register, sizes);
  schedule.body =
      inside(task_for_each(product.batch) + loops_over(nest, columns, tree::Loop::Kind::tasks),
             tree::Body{tree::Stage{product.value, totals, !along_depth, multiply(nest, *gemv, parts)}} +
                 inside(loops_over(product.rows) + loops_over(product.columns, stores), {all_stores(nest)}));
  NestPlan plan;
  plan.add(std::move(schedule),
           absl::StrCat("a matrix read once, ", parts, " rows at a time, ", along_depth ? "along" : "across",
                        " the depth, ", columns.capacity, " results a task"));
  return plan;
}

}  // namespace

std::optional<NestPlan> plan_gemv(const Nest& nest, const Request& request) {
  const std::optional<Gemv> gemv = find_gemv(nest, request);
  if (!gemv) return std::nullopt;
  const double row = estimate_iterations(nest, gemv->product.columns, request.sizes);
  const double depth = estimate_iterations(nest, gemv->product.depth, request.sizes);
  const bool shares_depth =
      !gemv->matrix.is_along_depth() && row <= kShortRow && row * depth >= kMinChunks * kChunkElements;
  return plan_in_chunks(nest, gemv->product,
                        shares_depth ? std::optional(kChunkElements / row) : std::nullopt, request,
                        plan_one_kernel);
}

}  // namespace plait::passes
