// The routines of linalg. Their values come from LAPACK in f64, and their bounds from each matrix's condition
// number.
#pragma once

#include "ir/graph/graph.h"
#include "runtime/interpreter/column.h"
#include "runtime/interpreter/interpreter.h"

namespace plait::runtime::interpreter {

// The node's results. Those that a matrix does not determine, as the signs of its eigenvectors, may be
// anything. So may all those of a matrix that is nearly singular, if the routine divides by it.
Columns compute_linalg(const ir::Graph& graph, const ir::Node& node, const Columns& operands,
                       const GraphArguments& arguments);

}  // namespace plait::runtime::interpreter
