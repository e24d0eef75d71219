// Unrolls short loops. The copies share what they have in common, and reductions inside them share one loop.
#pragma once

#include "ir/algebra/size_oracle.h"
#include "passes/vocabulary.h"

namespace plait::passes {

// The variable has a constant extent. Those after it move down by one.
Nest unroll(const Nest& nest, int variable, ir::SizeOracle& sizes);

// Unrolls the tiny loops that memory runs along.
Nest unroll_tiny_loops(Nest nest, ir::SizeOracle& sizes);

// Makes the rows or the columns of a product a constant, under a guard, if they are very few and a parameter.
Nest pin_thin_side(Nest nest, ir::SizeOracle& sizes);
// The few rows or columns of a product, so that they share one pass over the other operand.
Nest unroll_thin_side(Nest nest, ir::SizeOracle& sizes);

// Unrolls the innermost reductions of a few more elements, which frees their loads to move out of the loops
// around them. It pays only if another loop makes a good vector, so the caller compares. Empty if none.
std::optional<Nest> unroll_short_reductions(const Nest& nest, ir::SizeOracle& sizes);

struct PinnedSize {
  Expr parameter;
  int64_t value = 0;
};

// A parameter that is the extent of such a reduction, where the work is large enough to repay a kernel for
// each of its few values.
std::optional<PinnedSize> find_size_to_pin(const Nest& nest, ir::SizeOracle& sizes);

// The nest with the value in the parameter's place, which is guarded. Nothing, if the plan may have no
// guards.
std::optional<Nest> pin_size(Nest nest, const PinnedSize& size, ir::SizeOracle& sizes);

}  // namespace plait::passes
