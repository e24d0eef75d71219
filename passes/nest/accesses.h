// Questions about the way that a nest touches memory.
#pragma once

#include "ir/algebra/size_oracle.h"
#include "passes/vocabulary.h"

namespace plait::passes {

// Whether the index is a multiple of `factor` wherever `variable` is, and rises by one with it.
bool is_aligned_along(const Expr& index, int variable, int64_t factor, ir::SizeOracle* sizes);

// The variables that the computed part of a read's place in memory depends on.
VariableSet computed_variables(const Nest& nest, const Nest::Value& read);
// Whether a load or a gather has a computed part of its place, if any, that is the same all along the
// variable and is a multiple of `factor`.
bool keeps_alignment(const Nest& nest, const Nest::Value& read, int variable, int64_t factor,
                     ir::SizeOracle& sizes);

}  // namespace plait::passes
