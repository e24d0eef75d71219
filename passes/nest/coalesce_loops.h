// Joins two nested loops into one wherever every index walks them as one, so that vectors span short rows.
#pragma once

#include "ir/algebra/size_oracle.h"
#include "passes/vocabulary.h"

namespace plait::passes {

Nest coalesce_loops(Nest nest, ir::SizeOracle& sizes);

// Also joins the pixels and the channels of an interleaved image that is padded or concatenated. Away from
// the borders and the seams, every index then runs straight through both.
Nest coalesce_padded_channels(Nest nest, ir::SizeOracle& sizes);

}  // namespace plait::passes
