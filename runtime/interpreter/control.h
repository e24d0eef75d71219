// Loops and branches.
#pragma once

#include "ir/graph/graph.h"
#include "runtime/interpreter/column.h"
#include "runtime/interpreter/interpreter.h"

namespace plait::runtime::interpreter {

// The node's results. Where rounding leaves it open which way a condition goes, they may be anything. The
// arguments have room for the counters.
Columns compute_control(const ir::Node& node, Columns operands, const GraphArguments& arguments);

}  // namespace plait::runtime::interpreter
