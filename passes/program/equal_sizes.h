// Finds the sizes that a program has under several names.
#pragma once

#include <vector>

#include "ir/graph/program.h"

namespace plait::passes {

// For each size, the first one that it equals in usual calls. Two sizes are taken to be equal if the
// requirements let neither exceed the other, unless one is tiny: so also if one may be 1, and then
// broadcasts. It is a guess, which a plan must guard.
std::vector<int> find_equal_sizes(const ir::Program& program);

// The program with each size replaced by that first one.
ir::Program merge_sizes(ir::Program program, const std::vector<int>& firsts);

}  // namespace plait::passes
