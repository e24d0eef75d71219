// Fusion: divides a graph into kernels.
//
// It visits each node after all of its consumers, so it knows every position where every kernel wants it, and
// either computes the node in those places or stores it. A kernel is made before those that it reads from, so
// the result has no cycle. The fuser knows structure and cost, never a function's name.
#pragma once

#include "ir/algebra/size_oracle.h"
#include "ir/graph/graph.h"
#include "ir/target.h"
#include "passes/fusion/groups.h"

namespace plait::passes {

// If not `enabled`, every op but a view is stored.
Fusion fuse(const ir::Graph& graph, const ir::Target& target, bool enabled, ir::SizeOracle& sizes);

}  // namespace plait::passes
