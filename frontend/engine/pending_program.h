// The work that some tensors still need, as a Program that a graph file can hold.
#pragma once

#include <plait/tensor.h>

#include "ir/graph/program.h"
#include "ir/target.h"

namespace plait::detail {

struct PendingProgram {
  ir::Program program;  // its results are the tensors, in their order
  Tensors arguments;  // the materialized tensors that became its parameters, in the order of their first use
};

// The tensors must be on one device, and none may be traced. This changes nothing.
PendingProgram pending_program(const Tensors& tensors, const ir::Target& target);

}  // namespace plait::detail
