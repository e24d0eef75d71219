// Every decision about how a GPU runs a contraction in tiles. A block's threads form a square. They copy a
// few steps of the depth of both operands to shared memory, and each adds to its part of the result in
// registers.
#pragma once

#include <algorithm>
#include <optional>
#include <string>

#include "ir/algebra/size_oracle.h"
#include "passes/nest/product.h"
#include "passes/schedule/schedule.h"

namespace plait::passes {

inline constexpr int kTileThreadsAcross = 16;
inline constexpr int kTileThreads = kTileThreadsAcross * kTileThreadsAcross;
inline constexpr int kTileLanes = 4;

// Loops that are walked as one, the last of them fastest, a tile at a time.
struct TiledLoops {
  VariableSet loops;
  Expr extent;  // that of a depth may depend on the batch
  int tile = 1;

  Expr tiles() const { return ceil_div(extent, tile); }
  // Of the rows or the columns of a result: a thread has groups of adjacent ones, spread across the tile.
  int per_thread() const { return tile / kTileThreadsAcross; }
  int width() const { return std::min(per_thread(), kTileLanes); }
  int groups() const { return per_thread() / width(); }
  // Between steps of the depth in shared memory. It puts them in different banks, and keeps vectors aligned.
  int pitch() const { return tile + kTileLanes; }
};

// How threads share out the copying of an operand: adjacent ones go the way that its memory does.
struct Staging {
  Nest::ValueId value = 0;
  bool along_depth = false;
  int lanes = 1;
};

struct TiledProduct {
  Nest::ValueId value = 0;
  TiledLoops rows;
  TiledLoops columns;
  TiledLoops depth;
  Staging left;
  Staging right;
};

struct GpuProductTiling {
  Schedule schedule;  // for the nest's own accesses: which are aligned, and the dtype of indices
  VariableSet batch;
  TiledProduct product;
};

// Two products. The scores' columns are the keys, of which a thread has one group.
struct GpuAttentionTiling {
  Schedule schedule;
  TiledProduct scores;
  TiledLoops steps;  // the keys again, as the depth of the second
  TiledLoops width;
  Staging values;
};

// The product has rows and columns, and the attention has queries.
GpuProductTiling tile_for_gpu(const Nest& nest, const Product& product, ir::SizeOracle& sizes);
GpuAttentionTiling tile_for_gpu(const Attention& attention, ir::SizeOracle& sizes);

// If a deep product has too few tiles to keep a GPU busy, the part of its outermost loop of the depth that
// one block should take.
std::optional<int64_t> depth_for_a_block(const Nest& nest, const Product& product, ir::SizeOracle& sizes);

// In the user's terms.
std::string summarize(const GpuProductTiling& tiling);
std::string summarize(const GpuAttentionTiling& tiling);

}  // namespace plait::passes
