// How a CPU computes attention. A task takes some queries through the keys a block at a time, and keeps a
// running maximum and totals for each.
#pragma once

#include <optional>
#include <string>

#include "ir/algebra/size_oracle.h"
#include "ir/target.h"
#include "passes/nest/product.h"
#include "passes/schedule/blocking.h"

namespace plait::passes {

// Nothing in it depends on the number of keys, so that one kernel serves a cache as it grows.
struct AttentionSchedule {
  // For many queries, which are then the lanes of every vector: the softmax needs no shuffle, and keys and
  // values need no transpose.
  struct Tiles {
    Blocking queries;
    Blocking depth;  // into one block
    RegisterTile tile;
    Packing query;
    Packing key;
    Packing values;
  };

  Blocking batch;  // with the queries too, if there are no tiles
  int64_t key_block = 1;
  int64_t max_width = 1;
  int lanes = 1;  // of a register
  std::optional<Tiles> tiles;
  // For a single query, vectors run along the depth and the width.
  int depth_lanes = 1;
  int width_lanes = 1;
  bool has_fma = false;
  DType index_dtype = DType::i64;
};

// Nothing, if a query or a result might not fit in scratch memory.
std::optional<AttentionSchedule> schedule_attention(const Attention& attention, const ir::Target& target,
                                                    ir::SizeOracle& sizes);

std::string summarize(const AttentionSchedule& schedule);

}  // namespace plait::passes
