// Finds what several loops over one row would each compute, such as a softmax's exponentials.
#pragma once

#include <vector>

#include "passes/vocabulary.h"

namespace plait::passes {

// The last values that two loops over `variable` share, of those that cost at least `min_cost` to repeat.
std::vector<Nest::ValueId> values_to_keep(const Nest& nest, int variable, int min_cost);

// For a GPU, which keeps all that the loops share or nothing: once they are unrolled, its compiler would keep
// the rest unasked.
struct SharedValues {
  std::vector<Nest::ValueId> values;
  int registers = 0;  // for each element: the most that are live between two loops
};
SharedValues shared_values(const Nest& nest, int variable);

}  // namespace plait::passes
