#include "passes/strategies/tensor_cores/warp_tiles.h"

#include <numeric>
#include <utility>

namespace plait::passes {
namespace {

// In a tensor core's sums, four adjacent threads share a row, and have two adjacent columns each.
constexpr tree::Threads kAcross = {4, 1};
constexpr tree::Threads kDown = {8, kAcross.count};
constexpr int kPair = 2;
constexpr int kWarp = kAcross.count * kDown.count;

// Of the time of a block that runs alone, this much is spent waiting, as a share of the rest.
constexpr double kWaiting = 0.5;

}  // namespace

double rounds_of_blocks(const ir::Target& target, const BlockNeeds& needs, double blocks) {
  const double each = std::ceil(blocks / target.multiprocessors);
  const double together = std::clamp<double>(resident_blocks(target, needs), 1, std::max(each, 1.0));
  return each * (1 + kWaiting / together);
}

WarpTiles::WarpTiles(const Nest& nest, int warps_down, ir::SizeOracle& sizes)
    : nest_(nest), warps_down_(warps_down), sizes_(sizes), estimates_(nest, sizes), schedule_(nest) {
  schedule_.lane_threads = kAcross.count;
  schedule_.row_threads = kTensorThreads / kAcross.count;
}

tree::Loop WarpTiles::own_rows(const TiledLoops& rows) const {
  tree::Loop loop{.variables = rows.loops, .fused = true, .threads = kDown, .warps = {warps_down_, kWarp}};
  loop.unrolled_steps = rows.tile / loop.width();
  return loop;
}

tree::Loop WarpTiles::own_columns(const TiledLoops& columns) const {
  tree::Loop loop{.variables = columns.loops,
                  .fused = true,
                  .lanes = kPair,
                  .threads = kAcross,
                  .warps = {kTensorWarps / warps_down_, kWarp * warps_down_}};
  loop.unrolled_steps = columns.tile / loop.width();
  return loop;
}

int WarpTiles::add_registers(DType dtype, const TiledLoops& rows, const TiledLoops& columns,
                             bool is_operand) {
  const int64_t across = kPair * own_columns(columns).unrolled_steps;
  return schedule_.add_buffer({ir::Space::local,
                               dtype,
                               {{rows.loops, own_rows(rows).unrolled_steps, across},
                                {columns.loops, across, 1, is_operand ? columns.tile : 1}}});
}

bool WarpTiles::is_read_along_depth(Nest::ValueId operand, VariableSet side, VariableSet depth) const {
  return runs_along_depth(nest_, operand, side, depth, estimates_);
}

// Shared memory keeps the order of global memory, except that ldmatrix cannot transpose bytes.
bool WarpTiles::lies_along_depth(Nest::ValueId operand, VariableSet side, VariableSet depth) const {
  return byte_size(nest_.values[operand].dtype) == 1 || is_read_along_depth(operand, side, depth);
}

bool WarpTiles::is_copied(Nest::ValueId operand, VariableSet side, VariableSet depth) const {
  const int variable = (lies_along_depth(operand, side, depth) ? depth : side).last();
  return is_multiple_of(nest_.extents[variable], kCopyBytes / byte_size(nest_.values[operand].dtype)) &&
         can_copy_along(nest_, operand, variable, sizes_);
}

int WarpTiles::lanes_for(Nest::ValueId operand, VariableSet side, VariableSet depth) const {
  const VariableSet fast = is_read_along_depth(operand, side, depth) ? depth : side;
  int lanes = kCopyBytes / byte_size(nest_.values[operand].dtype);
  while (lanes > 1 && !has_vector_loads(nest_, operand, fast, sizes_, lanes)) lanes /= 2;
  return lanes;
}

int WarpTiles::staging_registers(Nest::ValueId operand, const TiledLoops& side,
                                 const TiledLoops& depth) const {
  constexpr int kForALoad = 4;  // its address, and what its test compares
  if (is_copied(operand, side.loops, depth.loops)) return 0;
  const int elements = side.tile * depth.tile / kTensorThreads;
  return elements + kForALoad * elements / lanes_for(operand, side.loops, depth.loops);
}

// A row is an odd number of times 16 bytes, so the 8 rows that ldmatrix reads at once are in different banks.
tree::Buffer WarpTiles::buffer_for(Nest::ValueId operand, const TiledLoops& side,
                                   const TiledLoops& depth) const {
  const DType dtype = nest_.values[operand].dtype;
  tree::Buffer buffer{
      ir::Space::shared, dtype, {{side.loops, side.tile}, {depth.loops, depth.tile, 1, depth.tile}}};
  auto& dimensions = buffer.dimensions;
  if (!lies_along_depth(operand, side.loops, depth.loops)) std::swap(dimensions[0], dimensions[1]);
  dimensions[0].stride = dimensions[1].capacity + kCopyBytes / byte_size(dtype);
  return buffer;
}

int64_t WarpTiles::shared_bytes(Nest::ValueId operand, const TiledLoops& side,
                                const TiledLoops& depth) const {
  const tree::Buffer buffer = buffer_for(operand, side, depth);
  return buffer.elements() * byte_size(buffer.dtype);
}

// Adjacent threads go the way that the operand's memory does.
tree::Stage WarpTiles::stage_operand(Nest::ValueId operand, const TiledLoops& side, const TiledLoops& depth) {
  const bool along_depth = is_read_along_depth(operand, side.loops, depth.loops);
  const TiledLoops& fast = along_depth ? depth : side;
  const TiledLoops& slow = along_depth ? side : depth;
  const int lanes = lanes_for(operand, side.loops, depth.loops);
  const tree::Threads across{std::gcd(fast.tile / lanes, kTensorThreads), 1};
  const auto covering = [](const TiledLoops& loops, tree::Threads threads, int vector) {
    const int step = threads.count * vector;
    return tree::Loop{.variables = loops.loops,
                      .fused = true,
                      .lanes = vector,
                      .threads = threads,
                      .copies = (loops.tile + step - 1) / step,
                      .unrolled_steps = 1,
                      .masks_copies = true};
  };
  return {.value = operand,
          .buffer = schedule_.add_buffer(buffer_for(operand, side, depth)),
          .body = inside({covering(slow, {kTensorThreads / across.count, across.count}, 1),
                          covering(fast, across, lanes)},
                         {tree::Compute{operand}}),
          .may_copy_async = true};
}

tree::Body WarpTiles::multiply(tree::Mma mma, const TiledLoops& rows, const TiledLoops& columns) const {
  std::vector<tree::Loop> loops = {own_rows(rows), own_columns(columns)};
  for (tree::Loop& loop : loops) loop.copies = static_cast<int>(std::exchange(loop.unrolled_steps, 1));
  mma.rows = rows.loops;
  return inside(std::move(loops), {std::move(mma)});
}

}  // namespace plait::passes
