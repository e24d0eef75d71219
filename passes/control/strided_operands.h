// Finds the operands that a launch can read in place, because they are strided views of a stored value.
#pragma once

#include <optional>

#include "ir/algebra/size_oracle.h"
#include "passes/control/flat_graph.h"
#include "passes/strategies/linalg/linalg.h"

namespace plait::passes {

struct StridedView {
  ir::NodeId base = 0;
  StridedOperand layout;  // in the base's buffer
};

// Nothing, if the node is better computed into a buffer of its own: strides cannot express it, or it is a
// small part of a value that is not in memory anyway.
std::optional<StridedView> as_strided_view(const FlatGraph& flat, ir::NodeId id, ir::SizeOracle& sizes);

}  // namespace plait::passes
