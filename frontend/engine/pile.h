// Bounds the memory that is pinned by small results which a program collects and does not read, as in
// `losses.push_back(load_batch().mean())`. No backlog grows there, since each result has only its own.
//
// A pending node's reach is the size of the largest value that it keeps alive. One that is far smaller than
// its reach joins the pile of its place in the program, and hides that reach from the ops after it. A pile
// counts the memory that the thread has taken between its members, which is what they may be pinning. While a
// pile is full, the results that would join it are stored at once. Nothing lists a pile's members, because a
// node's references must be all the ways to reach it.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "frontend/engine/node.h"

namespace plait::detail {

void count_toward_piles(size_t new_bytes);

// Sizes are kept as their numbers of bits.
inline uint8_t size_class(size_t bytes) { return static_cast<uint8_t>(std::bit_width(bytes)); }

// For a new pending node. Returns whether it should join a pile.
inline bool estimate_reach(Node& node) {
  constexpr int kSmallerBy = 2;     // bits
  constexpr int kLeastPinned = 11;  // 1 KiB: less is about what the nodes themselves take
  uint8_t below = 0;
  for (const Node* operand : node.operands)
    below =
        std::max(below, operand->is_stored() ? size_class(operand->owner().buffer->size()) : operand->reach);
  node.reach = below;
  if (node.layout != nullptr || node.operands.empty()) return false;
  const uint8_t own = size_class(node.nbytes());
  const bool is_small = below >= kLeastPinned && below >= own + kSmallerBy;
  node.reach = is_small ? own : std::max(own, below);
  return is_small;
}

// Returns whether the pile is full. The node leaves it when it is stored or destroyed, on any thread.
bool join_pile(Node& node);

}  // namespace plait::detail
