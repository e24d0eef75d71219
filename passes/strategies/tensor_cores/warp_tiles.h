// The parts that the trees for tensor cores are built from, for GEMM and for attention. A block has four
// warps. They stage tiles of the operands in shared memory, and each adds to its part of the result in
// registers.
#pragma once

#include "passes/cost/occupancy.h"
#include "passes/strategies/gpu_tiles.h"
#include "passes/strategies/tensor_cores/elements.h"

namespace plait::passes {

inline constexpr int kTensorWarps = 4;
inline constexpr int kTensorThreads = 32 * kTensorWarps;
// A warp's part of a tile is a multiple of this each way.
inline constexpr int kWarpGrain = 16;
// The bytes of the depth that one instruction takes.
inline constexpr int kTensorStepBytes = 32;
// What a thread needs beside its sums: fragments of the operands, addresses and counters.
inline constexpr int kTensorSpareRegisters = 80;

// The time that a grid takes, in that of one block with a multiprocessor's tensor cores to itself. Blocks
// that run together share those, and one that runs alone leaves them idle while it waits at a barrier.
double rounds_of_blocks(const ir::Target& target, const BlockNeeds& needs, double blocks);

class WarpTiles {
 public:
  // So many of the warps lie down the rows of a result, and the rest across its columns.
  WarpTiles(const Nest& nest, int warps_down, ir::SizeOracle& sizes);

  ir::Schedule& schedule() { return schedule_; }
  const Estimates& estimates() const { return estimates_; }
  double count_tiles(const TiledLoops& axis) const {
    return std::ceil(estimates_.iterations(axis.loops) / axis.tile);
  }

  // Over the rows of a tile that are this thread's, and over its pairs of columns.
  tree::Loop own_rows(const TiledLoops& rows) const;
  tree::Loop own_columns(const TiledLoops& columns) const;
  // Adds a buffer for a thread's part of a tile. If it is an operand, its columns are padded with zeros.
  int add_registers(DType dtype, const TiledLoops& rows, const TiledLoops& columns, bool is_operand = false);

  // Whether cp.async can bring the whole operand.
  bool is_copied(Nest::ValueId operand, VariableSet side, VariableSet depth) const;
  // What a thread needs to hold its part of a tile of the operand on the way to shared memory.
  int staging_registers(Nest::ValueId operand, const TiledLoops& side, const TiledLoops& depth) const;
  int64_t shared_bytes(Nest::ValueId operand, const TiledLoops& side, const TiledLoops& depth) const;
  tree::Stage stage_operand(Nest::ValueId operand, const TiledLoops& side, const TiledLoops& depth);

  // Adds the product of the staged operands to each thread's sums.
  tree::Body multiply(tree::Mma mma, const TiledLoops& rows, const TiledLoops& columns) const;

 private:
  bool is_read_along_depth(Nest::ValueId operand, VariableSet side, VariableSet depth) const;
  int lanes_for(Nest::ValueId operand, VariableSet side, VariableSet depth) const;
  bool lies_along_depth(Nest::ValueId operand, VariableSet side, VariableSet depth) const;
  tree::Buffer buffer_for(Nest::ValueId operand, const TiledLoops& side, const TiledLoops& depth) const;

  const Nest& nest_;
  int warps_down_;
  ir::SizeOracle& sizes_;
  Estimates estimates_;
  ir::Schedule schedule_;
};

}  // namespace plait::passes
