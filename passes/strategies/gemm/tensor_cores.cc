#include "passes/strategies/gemm/tensor_cores.h"

#include <limits>

#include <absl/strings/str_cat.h>

#include "passes/cost/occupancy.h"
#include "passes/nest/product.h"
#include "passes/strategies/tensor_cores/warp_tiles.h"

namespace plait::passes {
namespace {

constexpr int kWarpsDown = 2;
// A step of the depth takes at most a line of each row. Its barrier takes about as long as so many more
// bytes.
constexpr int kMaxStepBytes = 128;
constexpr double kBytesPerBarrier = 16;
// For a thread's sums, and for what it has loaded of the next step.
constexpr int kMaxHeldRegisters = 128;
// Staging one element of a side takes about as long as so many sums take over it.
constexpr double kSumsPerElement = 48;

struct Tiling {
  TiledLoops rows;
  TiledLoops columns;
  TiledLoops depth;
  int buffers = 2;
};

// Sets the buffers too. Infinite, if it takes too many registers.
double time_of(Tiling& tiling, const WarpTiles& tiles, const Product& product, int element_bytes,
               const ir::Target& target) {
  const auto& [rows, columns, depth, buffers] = tiling;
  const int staging = tiles.staging_registers(product.left, rows, depth) +
                      tiles.staging_registers(product.right, columns, depth);
  const int held = rows.tile * columns.tile / kTensorThreads + staging;
  if (held > kMaxHeldRegisters) return std::numeric_limits<double>::infinity();
  const int64_t bytes =
      tiles.shared_bytes(product.left, rows, depth) + tiles.shared_bytes(product.right, columns, depth);
  // A small tile is multiplied sooner than the next one arrives.
  if (staging == 0 && 3 * bytes <= target.multiprocessor.shared_bytes / 4) tiling.buffers = 3;
  const double blocks =
      tiles.estimates().iterations(product.batch) * tiles.count_tiles(rows) * tiles.count_tiles(columns);
  return rounds_of_blocks(target, {kTensorThreads, held + kTensorSpareRegisters, buffers * bytes}, blocks) *
         tiles.count_tiles(depth) * (depth.tile * element_bytes + kBytesPerBarrier) *
         (rows.tile * columns.tile + kSumsPerElement * (rows.tile + columns.tile));
}

// No choice here changes the order of a sum, so all may follow the machine.
Tiling choose_tiling(const WarpTiles& tiles, const Product& product, DType elements,
                     const ir::Target& target) {
  std::optional<Tiling> best;
  double least = 0;
  for (int step = kTensorStepBytes; step <= kMaxStepBytes; step *= 2) {
    for (const int down : {32, 64, 128}) {
      for (const int across : {32, 64, 128}) {
        Tiling tiling{
            {product.rows, down}, {product.columns, across}, {product.depth, step / byte_size(elements)}};
        const double time = time_of(tiling, tiles, product, byte_size(elements), target);
        if (best && time >= least) continue;
        least = time;
        best = tiling;
      }
    }
  }
  return best.value();
}

}  // namespace

void add_tensor_core_product(NestPlan& plan, const Nest& nest, TensorCores cores, const ir::Target& target,
                             ir::SizeOracle& sizes) {
  Product product = find_product(nest).value();
  if (product.left != nest.values[product.value].operands[0]) std::swap(cores.left, cores.right);
  product.left = elements_under(nest, product.left, cores.left);
  product.right = elements_under(nest, product.right, cores.right);

  WarpTiles tiles(nest, kWarpsDown, sizes);
  const auto [rows, columns, depth, buffers] = choose_tiling(tiles, product, cores.left, target);
  tree::Loop steps = depth.over_tiles(tree::Loop::Kind::tiles);
  steps.buffers = buffers;
  const tree::Body operands = {tiles.stage_operand(product.left, rows, depth),
                               tiles.stage_operand(product.right, columns, depth)};
  const tree::Mma mma{
      .dot = product.value, .left = product.left, .right = product.right, .tensor_cores = cores};
  const tree::Body sums = {tree::Stage{product.value,
                                       tiles.add_registers(nest.values[product.value].dtype, rows, columns),
                                       true, inside({steps}, operands + tiles.multiply(mma, rows, columns))}};
  tiles.schedule().body =
      for_each_block(product.batch, rows, columns,
                     sums + inside({tiles.own_rows(rows), tiles.own_columns(columns)}, {all_stores(nest)}));
  plan.add(std::move(tiles.schedule()),
           absl::StrCat("a product on tensor cores, ", in_words(cores), ", in tiles of ", rows.tile, " x ",
                        columns.tile, " x ", depth.tile, " with ", buffers, " buffers in shared memory"));
}

}  // namespace plait::passes
