// What a dot may do beyond rounding, because of where its operands come from. This reads the graph for
// itself, and errs towards allowing it, whatever the machine is.
#pragma once

#include "ir/graph/graph.h"

namespace plait::runtime::interpreter {

struct NarrowOperands {
  // They were widened from bf16, so subnormal operands and sums may count as zero.
  bool may_flush = false;
  // One is an integer times a scale, which may multiply a sum of the integers instead.
  bool may_scale_sums = false;
  // One is computed from another dot, and the other was widened from a narrow float. The first may then be
  // multiplied in two parts, which keep 16 of its bits.
  bool may_split = false;
};

NarrowOperands narrow_operands_of(const ir::Graph& graph, const ir::Node& reduce);

}  // namespace plait::runtime::interpreter
