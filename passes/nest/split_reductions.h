// Splits a long reduction with too few results to keep the machine busy: one nest reduces chunks into partial
// states, and another merges them. The chunks depend on the extents and the target, never on the threads.
#pragma once

#include <optional>

#include "ir/algebra/size_oracle.h"
#include "ir/target.h"
#include "passes/vocabulary.h"

namespace plait::passes {

// Both have the memories of the original, followed by those of the partial states.
struct SplitNest {
  Nest chunks;
  Nest rest;
};

// The reason that the launch of the chunks gives.
inline constexpr const char* kIsSplit = "a long reduction is split into chunks";

// Splits one set of reduction loops, if any needs it. The rest may need it again.
std::optional<SplitNest> split_reductions(const Nest& nest, const ir::Target& target, ir::SizeOracle& sizes);

// Splits the nest's one reduction, over these loops, into chunks of about so many iterations. Nothing, if it
// has no more than that.
std::optional<SplitNest> split_into_chunks(const Nest& nest, VariableSet loops, double iterations,
                                           ir::SizeOracle& sizes);

// Splits the outermost loop of a reduction that every store takes, however short it is. It asks nothing about
// the sizes, and other reductions may stand inside that one.
SplitNest split_outermost_loop(const Nest& nest, Nest::ValueId reduction, int64_t chunk,
                               ir::SizeOracle& sizes);

}  // namespace plait::passes
