// Decides which groups of a fused graph run together, tile by tile; see pipeline.h.
#pragma once

#include <vector>

#include "ir/target.h"
#include "passes/pipelines/pipeline.h"

namespace plait::passes {

// Each has at least two members. It may add groups that copy a value into a better layout, which run only as
// members.
std::vector<Pipeline> form_pipelines(const ir::Graph& graph, Fusion& fusion, const ir::Target& target,
                                     ir::SizeOracle& sizes);

}  // namespace plait::passes
