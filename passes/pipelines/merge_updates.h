// Lets successive updates of one tensor share a launch, as those that set the sides of a grid do.
#pragma once

#include <vector>

#include "passes/pipelines/bind_pipeline.h"

namespace plait::passes {

// Groups that follow each other, in the order that they run. Small ones run in one task, whatever they read
// and write. Large ones share every task, and so write disjoint regions and read nothing that one of them
// writes.
struct UpdateRun {
  std::vector<int> groups;
  bool is_parallel = false;
};

// The longest that starts with this group. `is_free` tells the groups that are in no pipeline.
UpdateRun find_update_run(const ir::Graph& graph, const Fusion& fusion, int first,
                          const std::vector<bool>& is_free, ir::SizeOracle& sizes);

BoundSequence bind_update_run(const ir::Graph& graph, const Fusion& fusion, const UpdateRun& run,
                              ir::SizeOracle& sizes);

}  // namespace plait::passes
