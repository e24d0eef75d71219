#include "passes/strategies/gpu_tiles.h"

#include "ir/algebra/bounds.h"
#include "passes/lower/indexing.h"
#include "passes/nest/accesses.h"
#include "passes/nest/nest_builder.h"

namespace plait::passes {
namespace {

constexpr int kTileThreads = kTileThreadsAcross * kTileThreadsAcross;
// Of a thread's sums along one axis. Its whole tile then takes 64 registers.
constexpr int kMaxBytesPerThread = 32;
// A run of adjacent elements that is shorter wastes most of what memory delivers.
constexpr double kMinRun = 8;

// How badly a read suits threads that are adjacent along the loops, as the share of memory that is wasted.
double waste(const Nest::Value& read, VariableSet loops, const Estimates& estimates) {
  if (loops.empty() || !read.variables.contains(loops.last())) return 0;
  const std::optional<Expr> step = read.index.coefficient(loops.last());
  const int64_t stride = step ? std::abs(step->as_constant().value_or(0)) : 0;
  const double run = stride == 0 ? 1 : std::min(kMinRun / stride, estimates.extent(loops.last()));
  return kMinRun / std::max(1.0, run);
}

}  // namespace

bool has_vector_loads(const Nest& nest, Nest::ValueId root, VariableSet loops, ir::SizeOracle& sizes,
                      int lanes) {
  if (loops.size() > 1 && !is_multiple_of(nest.extents[loops.last()], lanes)) return false;
  const std::vector<bool> needed = needed_by(nest, {&root, 1});
  for (Nest::ValueId id = 0; id < nest.value_count(); ++id) {
    const Nest::Value& load = nest.values[id];
    const int elements = aligned_elements(lanes, load.dtype);
    if (needed[id] && load.kind == Nest::Value::Kind::load &&
        nest.memories[load.slot].alignment >= elements * byte_size(load.dtype) &&
        is_aligned_along(load.index, loops.last(), elements, &sizes))
      return true;
  }
  return false;
}

bool runs_along_depth(const Nest& nest, Nest::ValueId operand, VariableSet side, VariableSet depth,
                      const Estimates& estimates) {
  const std::vector<bool> needed = needed_by(nest, {&operand, 1});
  double gain = 0;
  for (Nest::ValueId id = 0; id < nest.value_count(); ++id) {
    const Nest::Value& value = nest.values[id];
    if (needed[id] && value.reads_memory() && value.variables.intersects(side) &&
        value.variables.intersects(depth))
      gain += waste(value, side, estimates) - waste(value, depth, estimates);
  }
  return gain > 0;
}

tree::Body for_each_block(VariableSet batch, const TiledLoops& rows, const TiledLoops& columns,
                          tree::Body body) {
  std::vector<tree::Loop> tasks = task_for_each(batch);
  // The last rows go first: under a causal mask they take longest.
  tasks.emplace_back(rows.over_tiles(tree::Loop::Kind::tasks)).reversed = true;
  if (!columns.loops.empty()) tasks.push_back(columns.over_tiles(tree::Loop::Kind::tasks));
  return inside(std::move(tasks), std::move(body));
}

GpuTiles::GpuTiles(const Nest& nest, DType dtype, ir::SizeOracle& sizes)
    : nest_(nest), dtype_(dtype), sizes_(sizes), estimates_(nest, sizes), schedule_(nest) {
  schedule_.lane_threads = schedule_.row_threads = kTileThreadsAcross;
}

TiledLoops GpuTiles::covering(VariableSet loops) const {
  const int most = kTileThreadsAcross * std::min(2 * kTileLanes, kMaxBytesPerThread / byte_size(dtype_));
  int tile = kTileThreadsAcross;
  while (tile < most && tile < iterations(loops)) tile *= 2;
  return {loops, tile};
}

int GpuTiles::depth_step(const TiledLoops& rows, const TiledLoops& columns, VariableSet depth) const {
  const bool is_small = rows.tile * columns.tile <= kMediumTile * kMediumTile;
  return is_small && iterations(depth) > kShortStep ? kLongStep : kShortStep;
}

tree::Loop GpuTiles::own_rows(const TiledLoops& rows) const {
  return {.variables = rows.loops,
          .fused = true,
          .threads = schedule_.rows_of_block(),
          .run = rows.group(),
          .unrolled_steps = rows.per_thread()};
}

// Adjacent threads have adjacent groups, so a warp reads them from different banks and stores them together.
tree::Loop GpuTiles::own_columns(const TiledLoops& columns) const {
  return {.variables = columns.loops,
          .fused = true,
          .lanes = columns.group(),
          .threads = schedule_.lanes_of_block(),
          .unrolled_steps = columns.per_thread() / columns.group()};
}

int GpuTiles::add_registers(const TiledLoops& rows, const TiledLoops& columns) {
  return schedule_.add_buffer(
      {ir::Space::local,
       dtype_,
       {{rows.loops, rows.per_thread(), columns.per_thread()}, {columns.loops, columns.per_thread()}}});
}

// The pitch puts steps of the depth in different banks, and keeps vectors aligned.
int GpuTiles::add_shared(const TiledLoops& side, const TiledLoops& depth) {
  return schedule_.add_buffer({ir::Space::shared,
                               dtype_,
                               {{depth.loops, depth.tile, side.tile + kTileLanes}, {side.loops, side.tile}}});
}

tree::Stage GpuTiles::stage_operand(Nest::ValueId operand, const TiledLoops& side, const TiledLoops& depth) {
  const bool is_along_depth = runs_along_depth(nest_, operand, side.loops, depth.loops, estimates_);
  const TiledLoops& fast = is_along_depth ? depth : side;
  const TiledLoops& slow = is_along_depth ? side : depth;
  const int lanes = has_vector_loads(nest_, operand, fast.loops, sizes_) ? kTileLanes : 1;
  const tree::Threads across{fast.tile / lanes, 1};
  const tree::Threads down{kTileThreads / across.count, across.count};
  std::vector<tree::Loop> loops = {
      {.variables = slow.loops,
       .fused = true,
       .threads = down,
       .unrolled_steps = (slow.tile + down.count - 1) / down.count},
      {.variables = fast.loops, .fused = true, .lanes = lanes, .threads = across, .unrolled_steps = 1}};
  return {.value = operand,
          .buffer = add_shared(side, depth),
          .body = inside(std::move(loops), {tree::Compute{operand}})};
}

tree::Body GpuTiles::multiply(tree::Mma mma, const TiledLoops& rows, const TiledLoops& columns,
                              VariableSet depth) const {
  std::vector<tree::Loop> loops = {own_rows(rows), own_columns(columns)};
  for (tree::Loop& loop : loops) loop.copies = static_cast<int>(std::exchange(loop.unrolled_steps, 1));
  mma.depth = {{.variables = depth, .fused = true}};
  return inside(std::move(loops), {mma});
}

tree::Stage GpuTiles::stage_dot(const tree::Mma& mma, const TiledLoops& rows, const TiledLoops& columns,
                                VariableSet depth) {
  const TiledLoops steps{depth, depth_step(rows, columns, depth)};
  const tree::Body operands = {stage_operand(mma.left, rows, steps),
                               stage_operand(mma.right, columns, steps)};
  return {
      mma.dot, add_registers(rows, columns), true,
      inside({steps.over_tiles(tree::Loop::Kind::tiles)}, operands + multiply(mma, rows, columns, depth))};
}

}  // namespace plait::passes
