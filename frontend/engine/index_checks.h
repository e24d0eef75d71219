// Finds which results of an evaluation depend on out-of-range indices, whether the evaluation checks those
// itself or its inputs came from them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "frontend/engine/graph_walk.h"
#include "runtime/execute/faults.h"

namespace plait::detail {

class IndexChecks {
 public:
  // Call this for each check_index node and control node while it is claimed. The calls must be in the order
  // of the walk, which is also the order of the checks' words in the status buffer.
  void add(uint32_t place, const Node& node);

  // Call this before the run. Returns the status buffer, or null if there are no checks.
  std::byte* start(const runtime::Backend& backend);
  // Call this after the run. Returns the faults of each place in the walk, or an empty list if there are
  // none.
  std::vector<runtime::FaultsRef> follow(const GraphWalk& walk,
                                         std::span<const runtime::BufferRef> inputs) const;

 private:
  struct Site {
    uint32_t place;
    IndexLimit limit;
    Caller where;
  };

  std::vector<Site> sites_;
  std::shared_ptr<const runtime::Status> status_;
};

}  // namespace plait::detail
