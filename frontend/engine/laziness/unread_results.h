// Estimates the memory that is retained by small results which a program collects and does not read, as in
// `losses.push_back(load_batch().mean())`. Each such result has a small backlog of its own, so no limit on a
// backlog notices them. Private to this folder.
//
// A result is small if it is much smaller than the largest value that it keeps alive. Each call site has an
// account for its small results. The memory that the thread allocates between two of them is charged to the
// account, because they may be retaining it, and is refunded once they are materialized or destroyed.
//
// An account keeps no list of its nodes, so it cannot evaluate the earlier ones. Donation relies on a node's
// reference counts covering every way to reach the node.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "frontend/engine/laziness/thresholds.h"
#include "frontend/engine/node.h"

namespace plait::detail::laziness {

// The total size of the buffers that this thread has created for tensors.
inline constinit thread_local uint64_t allocated_bytes = 0;

inline uint8_t size_log2(size_t bytes) { return static_cast<uint8_t>(std::bit_width(bytes)); }

// Sets Node::retained_log2 of a new pending node, and returns whether the node is a small result. A small
// result passes only its own size on to its consumers, so that the same memory is not charged again for each.
inline bool estimate_retained_size(Node& node) {
  uint8_t below = 0;
  for (const Node* operand : node.operands) {
    below = std::max(below, operand->is_materialized() ? size_log2(operand->owner().buffer->size())
                                                       : operand->retained_log2);
  }
  node.retained_log2 = below;
  if (node.layout != nullptr || node.operands.empty()) return false;
  const uint8_t own = size_log2(node.nbytes());
  const bool is_small = below >= kMinRetainedLog2 && below >= own + kSmallResultLog2Ratio;
  node.retained_log2 = is_small ? own : std::max(own, below);
  return is_small;
}

// Charges a new small result to the account of its call site, and returns whether the account is now over
// its limit. The refund may happen on any thread.
bool charge_call_site(Node& node);

}  // namespace plait::detail::laziness
