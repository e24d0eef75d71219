// How a GPU multiplies matrices: by a library, or in tiles.
#include "passes/strategies/gemm/gpu.h"

#include <bit>

#include <absl/strings/str_cat.h>

#include "passes/nest/split_reductions.h"
#include "passes/strategies/gemm/library_product.h"
#include "passes/strategies/gemm/operand_layouts.h"
#include "passes/strategies/gemm/tensor_cores.h"
#include "passes/strategies/gpu_tiles.h"

namespace plait::passes {
namespace {

// With fewer terms, the launches around a library call take longer than one generated kernel does.
constexpr double kMinLibraryTerms = 1 << 18;
// With a shorter depth, a product is bound by storing its result.
constexpr double kMinLibraryDepth = 16;
// The least part of a depth that is worth a block, and the storing of its sums.
constexpr double kMinChunk = 1024;
// A product with fewer blocks than the first is split into about the second. Chunks order a sum, so these do
// not follow the machine.
constexpr double kSplitBelowBlocks = 64;
constexpr double kBlocksOfChunks = 256;

// If a deep product has too few tiles to keep a GPU busy, the part of its outermost loop of the depth that
// one block should take.
std::optional<int64_t> depth_for_a_block(const Nest& nest, const Product& product, ir::SizeOracle& sizes) {
  const Estimates estimates(nest, sizes);
  const auto tiles = [&](VariableSet loops) { return std::ceil(estimates.iterations(loops) / kMediumTile); };
  const double blocks = estimates.iterations(product.batch) * tiles(product.rows) * tiles(product.columns);
  const int outermost = product.depth.first();
  const double depth = estimates.iterations(product.depth);
  const double share = std::max(kMinChunk / depth, blocks / kBlocksOfChunks);
  // The loop over the chunks must turn out to be one of the batch.
  const bool both_use_it =
      (nest.values[product.left].variables & nest.values[product.right].variables).contains(outermost);
  if (blocks >= kSplitBelowBlocks || share > 0.25 || !both_use_it) return std::nullopt;
  return std::bit_floor(static_cast<uint64_t>(std::max(1.0, share * estimates.extent(outermost))));
}

void add_library_call(NestPlan& plan, const LibraryProduct& product, const ir::Target& target) {
  using enum ir::MatrixProduct::Size;
  const auto size = [&](int which) { return product.sizes[which]; };
  const auto batches = [&](int stride) { return size(stride) == 0 ? Expr(1) : size(kBatches); };
  const Expr sides = batches(kLeftBatchStride) * size(kRows) + batches(kRightBatchStride) * size(kColumns);
  LoweredNest fallback = lower_fallback(product, target);
  plan.launches.push_back({.code = std::move(fallback.kernel),
                           .name = name(ir::Routine(product.call)),
                           .role = PlannedLaunch::Role::library_call});
  ir::Launch& launch = plan.launches.back().launch;
  using enum ir::LibraryCall::Use;
  launch.call = {product.call, std::vector(product.call.buffer_count(), read)};
  launch.call->uses.back() = write;
  launch.sizes = product.sizes;
  launch.tasks = fallback.tasks.replace([&](const ir::Atom& own) { return product.sizes[own.id]; });
  launch.work = size(kBatches) * size(kRows) * size(kColumns);
  const Expr bias = product.call.has_bias ? size(kColumns) : Expr(0);
  launch.bytes_read = (sides * size(kDepth) + bias) * byte_size(product.call.operand_dtype);
  launch.bytes_written = launch.work * byte_size(product.call.result_dtype);
  for (const auto& [memory, offset] : product.places)
    launch.buffers.push_back({memory, offset * byte_size(product.memories[memory].dtype)});
  launch.schedule = absl::StrCat("a product of ", to_string(product.call), " by cuBLASLt, or else in tiles");
  if (product.rest) launch.reason = "a library computes it";
  plan.memories = product.memories;
}

NestPlan plan_around_library(LibraryProduct product, const Request& request) {
  NestPlan plan;
  for (LibraryProduct::Copy& copy : product.copies) {
    plan.add_rest(std::move(copy.nest), request);
    plan.launches.back().launch.reason = "a library reads it";
    plan.launches.back().role = PlannedLaunch::Role::operand_copy;
    plan.launches.back().operand = copy.operand;
  }
  add_library_call(plan, product, request.target);
  if (product.rest) plan.add_rest(*std::move(product.rest), request);
  return plan;
}

// With a multiply-add for each term.
void add_plain_product(NestPlan& plan, const Nest& nest, const ir::Target& target, ir::SizeOracle& sizes) {
  const Product product = find_product(nest).value();
  GpuTiles tiles(nest, nest.values[product.value].dtype, sizes);
  TiledLoops rows = tiles.covering(product.rows);
  TiledLoops columns = tiles.covering(product.columns);
  const auto shrink = [&](double enough, int least) {
    while (tiles.iterations(product.batch) * tiles.count_tiles(rows) * tiles.count_tiles(columns) <
           enough * target.multiprocessors) {
      int& larger = rows.tile >= columns.tile ? rows.tile : columns.tile;
      if (larger <= least) return;
      larger /= 2;
    }
  };
  shrink(kEnoughBlocks, kMediumTile);
  shrink(kFewBlocks, kSmallTile);

  const tree::Body sums = {tiles.stage_dot({product.value, product.left, product.right, product.rows}, rows,
                                           columns, product.depth)};
  tiles.schedule().body =
      for_each_block(product.batch, rows, columns,
                     sums + inside({tiles.own_rows(rows), tiles.own_columns(columns)}, {all_stores(nest)}));
  plan.add(std::move(tiles.schedule()),
           absl::StrCat("a product in tiles of ", rows.tile, " x ", columns.tile, " x ",
                        tiles.depth_step(rows, columns, product.depth), " in shared memory, and of ",
                        rows.per_thread(), " x ", columns.per_thread(), " in each thread's registers"));
}

std::optional<TensorCores> tensor_cores_for(const Nest& nest, const Product& product,
                                            const ir::Target& target, bool allows_tf32) {
  if (!target.has_tensor_cores) return std::nullopt;
  return TensorElements(nest, allows_tf32).for_operands(product.left, product.right);
}

// A deep product with few tiles is split, and a second launch adds up its chunks.
void add_in_chunks(NestPlan& plan, const Nest& nest, const Request& request,
                   absl::FunctionRef<void(const Nest&)> add_product) {
  const Product product = find_product(nest).value();
  const std::optional<int64_t> chunk = depth_for_a_block(nest, product, request.sizes);
  if (!chunk) return add_product(nest);
  SplitNest split = split_outermost_loop(nest, product.value, *chunk, request.sizes);
  add_product(split.chunks);
  plan.mark_partial(kIsSplit);
  plan.add_rest(std::move(split.rest), request);
}

}  // namespace

void add_tiled_product(NestPlan& plan, const Nest& nest, const ir::Target& target, ir::SizeOracle& sizes) {
  const Product product = find_product(nest).value();
  const std::optional<TensorCores> cores = tensor_cores_for(nest, product, target, false);
  if (!cores) return add_plain_product(plan, nest, target, sizes);
  add_tensor_core_product(plan, lay_out_operands(nest, product, *cores, Copies::never, sizes).nest, *cores,
                          target, sizes);
}

std::optional<NestPlan> plan_gpu_gemm(const Nest& nest, const Request& request) {
  ir::SizeOracle& sizes = request.sizes;
  const std::optional<Product> product = find_product(nest);
  if (!product || is_thin(nest, product->rows) || is_thin(nest, product->columns) ||
      is_tiny(iterations_of(nest, product->depth)))
    return std::nullopt;
  const double depth = estimate_iterations(nest, product->depth, sizes);
  const double results = estimate_iterations(nest, nest.values[product->value].variables, sizes);
  if (depth >= kMinLibraryDepth && results * depth >= kMinLibraryTerms) {
    if (std::optional<LibraryProduct> parts = split_for_library(nest, *product, sizes))
      return plan_around_library(*std::move(parts), request);
  }
  NestPlan plan;
  const std::optional<TensorCores> cores =
      tensor_cores_for(nest, *product, request.target, request.options.fast_products);
  if (!cores) {
    add_in_chunks(plan, nest, request,
                  [&](const Nest& part) { add_plain_product(plan, part, request.target, sizes); });
    return plan;
  }
  LaidOutProduct laid_out = lay_out_operands(nest, *product, *cores, Copies::if_they_pay, sizes);
  for (LaidOutProduct::Copy& copy : laid_out.copies) {
    plan.add_rest(std::move(copy.nest), request);
    plan.launches.back().launch.reason = "tensor cores read it in another layout";
    plan.launches.back().role = PlannedLaunch::Role::operand_copy;
    plan.launches.back().operand = copy.operand;
  }
  add_in_chunks(plan, laid_out.nest, request, [&](const Nest& part) {
    add_tensor_core_product(plan, part, *cores, request.target, sizes);
  });
  return plan;
}

}  // namespace plait::passes
