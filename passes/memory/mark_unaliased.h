// Finds the arguments of a GPU's kernels that can be declared __restrict__. The device's compiler may then
// move their loads past stores, and read them through the cache for memory that does not change.
#pragma once

#include "ir/graph/graph.h"
#include "ir/plan/plan.h"

namespace plait::passes {

// Sets ir::Memory::is_unaliased where it holds in every launch of the kernel, and does no harm. The plan is
// that of the graph, and its buffers are final.
//
// This counts on what every run of a plan ensures: two buffers overlap only if both are inputs, and an input
// that overlaps a donated one is declared as a view of it.
ir::Plan mark_unaliased(ir::Plan plan, const ir::Graph& graph);

}  // namespace plait::passes
