// Finds which results of an evaluation come from bad indices, in its own checks or in those behind its
// inputs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "frontend/engine/walk.h"
#include "runtime/execute/faults.h"

namespace plait::detail {

class IndexChecks {
 public:
  // For each check in the order of the walk, which is that of their words, while the node is claimed.
  void add(uint32_t place, const Node& check);

  // Before the run: the memory for its marks, or null if there are no checks.
  std::byte* start(const runtime::Backend& backend);
  // After it: the faults of each place in the walk, or nothing if no place has any.
  std::vector<runtime::FaultsRef> follow(const Walk& walk, std::span<const runtime::BufferRef> inputs) const;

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
