// Weighs a node's backlog: by an estimate as each op is recorded, and exactly, by a walk, once the estimate
// passes a limit. Private to this folder.
//
// Adding up the operands' estimates would count shared work once for each path to it. So each thread has a
// logical clock that advances by the weight of every op and buffer that the thread creates, and Node::birth
// is the time at which a node was created. A younger operand can add no more to an older operand's backlog
// than the clock advanced between their births.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "frontend/engine/graph_walk.h"
#include "frontend/engine/laziness/thresholds.h"
#include "frontend/engine/node.h"

namespace plait::detail::laziness {

// It wraps around, so only differences between its readings have a meaning.
inline constinit thread_local uint32_t work_clock = 0;

inline uint32_t weight_of_buffer(size_t bytes) {
  return static_cast<uint32_t>(std::min<size_t>(bytes / kBytesPerWeight, kMaxBufferWeight));
}

inline uint32_t weight_of_op(const Node& node) {
  if (node.operands.empty()) return 0;
  return node.is_update() ? kUpdateWeight : 1;
}

struct BacklogEstimate {
  uint32_t weight = 0;
  uint32_t birth = 0;
  bool is_pending = false;
};

inline BacklogEstimate estimate_of(const Node& node) {
  if (node.is_materialized())
    return {weight_of_buffer(node.owner().buffer->size()), node.owner().birth, false};
  return {node.backlog.load(std::memory_order_relaxed), node.birth, true};
}

// Estimates the union of two backlogs. A buffer that is older than the pending work on it is not added to
// that work: a loop that reads the same buffer at each step retains no more memory as it goes on.
inline BacklogEstimate merge_estimates(BacklogEstimate older, BacklogEstimate younger) {
  constexpr uint32_t kSaturated = uint32_t{1} << 30;  // The sum of two weights must not overflow.
  if (older.weight == 0) return younger;
  if (younger.weight == 0) return older;
  if (static_cast<int32_t>(younger.birth - older.birth) < 0) std::swap(older, younger);
  const uint32_t most_added = younger.is_pending ? younger.birth - older.birth : younger.weight;
  const uint32_t added = older.is_pending ? std::min(younger.weight, most_added) : 0;
  return {std::min(std::max(younger.weight, older.weight + added), kSaturated), younger.birth,
          older.is_pending || younger.is_pending};
}

// Sets the birth and the estimated backlog of a new pending node from its operands.
inline void estimate_backlog(Node& node) {
  if (node.operands.empty()) return;
  BacklogEstimate below;
  for (const Node* operand : node.operands) below = merge_estimates(below, estimate_of(*operand));
  const uint32_t own = weight_of_op(node);
  node.birth = work_clock += own;
  node.backlog.store(below.weight + own, std::memory_order_relaxed);
}

inline void lower_estimate(Node& node, uint32_t weight) {
  if (node.backlog.load(std::memory_order_relaxed) > weight)
    node.backlog.store(weight, std::memory_order_relaxed);
}

struct Backlog {
  uint32_t ops = 0;
  uint32_t buffers = 0;

  uint32_t total() const { return ops + buffers; }
};

// Returns the exact weight of the backlog of the walk's roots, and lowers any estimate in the walk that is
// higher than that.
Backlog measure_backlog(const GraphWalk& walk);

}  // namespace plait::detail::laziness
