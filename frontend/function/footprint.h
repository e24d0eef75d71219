// The memory that captured tensors take, alone and where they overlap.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "frontend/engine/node.h"

namespace plait::detail {

// In bytes, of a node that is neither traced nor empty. A pending one is measured as it would be
// materialized.
struct Footprint {
  int64_t below = 0;  // from its lowest element to the one at position (0, ..., 0)
  int64_t span = 0;   // from its lowest element to the end of its highest
  int64_t used = 0;   // by its distinct elements, without the gaps between them
};
Footprint footprint_of(const Node& node);

// A run of elements of one dtype, which some materialized nodes lie in.
struct Region {
  std::vector<size_t> members;   // their positions in the list of nodes
  const Node* holder = nullptr;  // a member whose buffer has the whole run
  const std::byte* begin = nullptr;
  int64_t bytes = 0;
  int64_t used = 0;  // the total of its members', or `bytes` if that is less
};

// Nodes that overlap share a region, as the views of a tied weight do. The list holds materialized nodes of
// one device that are not empty, and null pointers, which are in no region.
std::vector<Region> regions_of(std::span<const Node* const> nodes);

}  // namespace plait::detail
