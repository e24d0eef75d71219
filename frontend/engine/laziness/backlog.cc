#include "frontend/engine/laziness/backlog.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

namespace plait::detail::laziness {
namespace {

// Returns the weight of the input buffers that no handle or Storage refers to, which evaluating may free.
uint32_t weight_of_retained_buffers(const GraphWalk& walk) {
  absl::flat_hash_set<const Node*> owners;
  absl::flat_hash_map<const runtime::Buffer*, int64_t> holders;
  uint32_t weight = 0;
  for (const GraphWalk::Entry& entry : walk.entries()) {
    if (!entry.is_input) continue;
    const Node& owner = entry.node->owner();
    const runtime::Buffer& buffer = *owner.buffer;
    if (buffer.size() < kBytesPerWeight || entry.node->has_handles() || owner.has_handles()) continue;
    if (owners.insert(&owner).second && ++holders[&buffer] == buffer.use_count()) {
      weight += weight_of_buffer(buffer.size());
    }
  }
  return weight;
}

}  // namespace

Backlog measure_backlog(const GraphWalk& walk) {
  Backlog backlog{.buffers = weight_of_retained_buffers(walk)};
  for (const GraphWalk::Entry& entry : walk.entries()) {
    if (!entry.is_input) backlog.ops += weight_of_op(*entry.node);
  }
  for (const GraphWalk::Entry& entry : walk.entries()) lower_estimate(*entry.node, backlog.total());
  return backlog;
}

}  // namespace plait::detail::laziness
