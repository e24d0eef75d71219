// The parts that a GPU's strategies for GEMM and attention build their trees from. A block's threads form a
// square. They stage a few steps of the depth of both operands in shared memory, and each adds to its part of
// the result in registers.
#pragma once

#include <algorithm>
#include <cmath>

#include "passes/cost/estimates.h"
#include "passes/strategies/strategy.h"

namespace plait::passes {

inline constexpr int kTileThreadsAcross = 16;
inline constexpr int kTileLanes = 4;
// Large tiles load the least for each sum, so they shrink only for want of blocks. These are so many for each
// multiprocessor.
inline constexpr double kEnoughBlocks = 2;
inline constexpr double kFewBlocks = 0.5;
inline constexpr int kMediumTile = 64;
inline constexpr int kSmallTile = 32;
// Steps of the depth between barriers. A small tile takes more, to have as much work.
inline constexpr int kShortStep = 16;
inline constexpr int kLongStep = 32;

// Loops that are fused into one, and walked a tile at a time.
struct TiledLoops {
  VariableSet loops;
  int tile = 1;

  // Of the rows or the columns of a result: a thread has groups of adjacent ones, spread across the tile.
  int per_thread() const { return tile / kTileThreadsAcross; }
  int group() const { return std::min(per_thread(), kTileLanes); }
  tree::Loop over_tiles(tree::Loop::Kind kind) const {
    return {.kind = kind, .variables = loops, .fused = true, .tile = tile};
  }
};

// Whether one of the loads that `root` needs takes aligned vectors along loops that are fused.
bool has_vector_loads(const Nest& nest, Nest::ValueId root, VariableSet loops, ir::SizeOracle& sizes,
                      int lanes = kTileLanes);

// Whether an operand's memory suits threads that are adjacent along the depth better than along its side.
bool runs_along_depth(const Nest& nest, Nest::ValueId operand, VariableSet side, VariableSet depth,
                      const Estimates& estimates);

// One block for each iteration of the batch and each tile. The columns may have no loops.
tree::Body for_each_block(VariableSet batch, const TiledLoops& rows, const TiledLoops& columns,
                          tree::Body body);

class GpuTiles {
 public:
  GpuTiles(const Nest& nest, DType dtype, ir::SizeOracle& sizes);

  ir::Schedule& schedule() { return schedule_; }
  double iterations(VariableSet loops) const { return estimates_.iterations(loops); }
  double count_tiles(const TiledLoops& axis) const { return std::ceil(iterations(axis.loops) / axis.tile); }
  // With the least tile that covers them, or else the largest that a thread's registers hold.
  TiledLoops covering(VariableSet loops) const;
  int depth_step(const TiledLoops& rows, const TiledLoops& columns, VariableSet depth) const;

  // Over the rows of a tile that are this thread's, and over its groups of columns.
  tree::Loop own_rows(const TiledLoops& rows) const;
  tree::Loop own_columns(const TiledLoops& columns) const;

  // These add a buffer: for a thread's part of a tile of results, and for a tile of an operand.
  int add_registers(const TiledLoops& rows, const TiledLoops& columns);
  int add_shared(const TiledLoops& side, const TiledLoops& depth);

  // Adjacent threads go the way that the operand's memory does.
  tree::Stage stage_operand(Nest::ValueId operand, const TiledLoops& side, const TiledLoops& depth);
  // Adds the product of the staged operands to each thread's sums.
  tree::Body multiply(tree::Mma mma, const TiledLoops& rows, const TiledLoops& columns,
                      VariableSet depth) const;
  // The whole dot over a tile, in registers.
  tree::Stage stage_dot(const tree::Mma& mma, const TiledLoops& rows, const TiledLoops& columns,
                        VariableSet depth);

 private:
  const Nest& nest_;
  DType dtype_;
  ir::SizeOracle& sizes_;
  Estimates estimates_;
  ir::Schedule schedule_;
};

}  // namespace plait::passes
