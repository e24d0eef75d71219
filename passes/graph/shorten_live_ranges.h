// Moves a node up to just after its operands, if that ends the lives of more values than it begins. Two
// running sums over the same terms are then computed side by side, not one after the other, so a kernel that
// is cut anywhere between them has little to store.
#pragma once

#include "ir/graph/graph.h"

namespace plait::passes {

ir::Graph shorten_live_ranges(ir::Graph graph);

}  // namespace plait::passes
