// Gives a traced program its constants, in the form that an export or a graph file will hold.
#pragma once

#include <plait/tensor.h>

#include "ir/graph/program.h"

namespace plait::detail {

// `captured` has a materialized tensor for each of the program's last inputs, which have no data yet. Tensors
// that overlap become views of one input, so that a tied weight is stored once. Those that are mostly gaps,
// such as one column of a matrix, are copied, and so are weights: see weight_panels.h. The constants of a
// Function that the trace has called are never copied. Returns the tensor of each input that then has data.
Tensors attach_constants(ir::Program& program, Tensors captured);

}  // namespace plait::detail
