// A Fourier transform inside the kernel that uses it. The root loops of that kernel run over the transform's
// lines, and along them. The operand gets loops of its own while it is fused.
//
// The nest then has a variable for each loop over lines, one that runs along the result, and a last one that
// runs along the operand. One scratch memory stands for the transform: the nest stores the operand to it and
// loads the result from it, both at twice the position along the line, plus 1 for an imaginary part.
#pragma once

#include <optional>

#include "ir/graph/graph.h"
#include "passes/fusion/loop_order.h"

namespace plait::passes {

struct HostedTransform {
  Exprs line;                // the index along each other axis, in the root loops
  VariableSet result_loops;  // the root loops that are not unrolled
  int along = 0;             // the one of them that runs along the result
  // The position along a line changes once in so many of its iterations, which go to different lines.
  int64_t interleaved = 1;
  VariableSet operand_loops;  // one for each entry of `line`, and then the one along the operand

  bool operator==(const HostedTransform&) const = default;
};

// For a use at this index. Nothing, unless the loops divide into those over lines and one along them.
std::optional<HostedTransform> host_transform(const ir::Node& transform, const Exprs& index,
                                              const LoopOrder& loops, ir::SizeOracle& sizes);

// Whether the kernel would transform more lines than there are.
bool repeats_lines(const ir::Node& transform, const HostedTransform& hosted, const LoopOrder& loops,
                   ir::SizeOracle& sizes);

void add_operand_loops(HostedTransform& hosted, const Exprs& operand_shape, int axis, LoopOrder& loops);

// Gives the nest of such a group the variables that are described above.
Nest settle_transform_loops(const Nest& nest, const HostedTransform& hosted, const LoopOrder& loops,
                            ir::SizeOracle& sizes);

}  // namespace plait::passes
