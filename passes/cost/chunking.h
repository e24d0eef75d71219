// The constants that fix the order of a sum. A result's bits depend on them, so they follow the kind of
// target alone, and never its caches or its cores.
#pragma once

#include <algorithm>
#include <cstdint>

#include "ir/plan/plan.h"
#include "ir/target.h"

namespace plait::passes {

// Elements that one accumulator takes in a row. With the trees over lanes and chunks, a sum's error stays
// within (log2 n + 64) roundings.
inline constexpr int64_t kRunLength = 32;
// A CPU's GEMM sums so much of the depth in registers before it adds to the totals.
inline constexpr int64_t kGemmDepthBytes = 1024;
// A CPU's attention takes in so many keys for each correction of its running softmax. It is a multiple of the
// rows of every register tile.
inline constexpr int64_t kAttentionKeyBlock = 192;

// A CPU's scatter takes its values in blocks, which stay in the first cache. If it combines them, it takes
// them from so many equal parts of the block in turn.
inline constexpr int64_t kScatterBlock = 512;
inline constexpr int kScatterStreams = 4;
// Up to this many values, it is not split.
inline constexpr double kSerialScatter = 1 << 16;
// The elements that it must be able to write side by side, to keep all cores busy.
inline constexpr double kScatterWriters = 64;

// When a long reduction is cut into chunks that tasks can share.
struct Chunking {
  double min_rows;       // with fewer rows to share out, a fused reduction would leave the machine idle
  double enough_rows;    // with fewer, a long reduction is split
  double enough_tasks;   // chunks are made smaller to get so many
  double serial_work;    // in additions: up to this much, one task is as good as many
  double least_work;     // in additions: a chunk with this much is worth a task, however few its elements
  double ordinary_cost;  // in additions. A chunk counts an element that costs more as several
  double chunk;          // elements in one task of a split reduction
  double least_chunk;    // the same for a product, which takes less than `chunk` if that makes enough tasks
  double column_group;   // adjacent columns that one task takes, where it reduces down columns
  double chunk_columns;  // as many as `chunk` counts, there: the more, the fewer rows it has

  double least_cost;  // of an element: the wait for memory hides any less

  // `cost` is that of each element, in additions.
  double work_of(double elements, double cost) const {
    return elements * std::max(cost + ir::kMemoryCost, least_cost);
  }
  bool is_worth_one_task(double elements, double cost) const {
    return work_of(elements, cost) <= serial_work;
  }
};

// On a CPU, work is split once it is worth several threads. How many take part is decided at the launch, from
// its cost and the cores that there are.
inline Chunking chunking_for(const ir::Target& target) {
  if (target.is_gpu()) {
    return {.min_rows = 64,
            .enough_rows = 512,
            .enough_tasks = 512,
            .serial_work = 1 << 21,
            .least_work = 1 << 22,
            .ordinary_cost = 32,
            .chunk = 1 << 16,
            .least_chunk = 1 << 13,
            .column_group = 128,
            .chunk_columns = 128,
            .least_cost = 64};
  }
  constexpr double kChunk = double{ir::kAdditionsPerThread} / ir::kMemoryCost;
  return {.min_rows = 4,
          .enough_rows = 48,
          .enough_tasks = 32,
          .serial_work = 8 * ir::kAdditionsPerThread,
          .least_work = ir::kAdditionsPerThread,
          .ordinary_cost = 32,
          .chunk = kChunk,
          .least_chunk = kChunk,
          .column_group = 64,
          .chunk_columns = 256,
          .least_cost = 0};
}

}  // namespace plait::passes
