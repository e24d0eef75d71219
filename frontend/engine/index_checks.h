// Finds which results of an evaluation depend on out-of-range indices or bad matrices, whether the evaluation
// checks those itself or its inputs came from them.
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
  // Call this for each pending node of a plan while it is claimed. The calls must be in the order of the
  // plan's graph, which is also the order of the checks' words in the status buffer.
  void add(uint32_t place, const Node& node) {
    if (node.is_check() || node.form == Form::control) [[unlikely]]
      add_sites(place, node);
  }

  // Call this before each plan runs. Returns the status buffer, or null if the plan has no checks.
  std::byte* start(const runtime::Backend& backend) {
    return started_ == sites_.size() ? nullptr : start_sites(backend);
  }

  // Call this after the last run. Returns the faults of each place in the walk, or an empty list if there are
  // none. `inputs` has the buffer of each input of the walk, in order.
  std::vector<runtime::FaultsRef> follow(const GraphWalk& walk,
                                         std::span<const runtime::BufferRef> inputs) const;
  // The same, if the walk still has all its claims, so that its inputs are alive.
  std::vector<runtime::FaultsRef> follow(const GraphWalk& walk) const;

 private:
  struct Site {
    uint32_t place;
    CheckSubject subject;
    Caller where;
    std::shared_ptr<const runtime::Status> status = nullptr;
    int word = 0;
  };

  void add_sites(uint32_t place, const Node& node);
  std::byte* start_sites(const runtime::Backend& backend);

  std::vector<Site> sites_;
  size_t started_ = 0;  // So many sites have their status.
};

}  // namespace plait::detail
