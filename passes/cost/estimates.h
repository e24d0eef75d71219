// How long a nest's loops are and how they walk memory, as far as sizes may be known.
#pragma once

#include <vector>

#include "ir/algebra/size_oracle.h"
#include "passes/vocabulary.h"

namespace plait::passes {

class Estimates {
 public:
  Estimates(const Nest& nest, ir::SizeOracle& sizes);

  double extent(int variable) const { return extents_[variable]; }
  double iterations(VariableSet loops) const;
  // The loops that a value is computed in.
  VariableSet place_of(const Nest::Value& value) const;
  VariableSet surroundings(int variable) const { return surroundings_[variable]; }
  // Iterations of the deepest loop.
  double elements() const;

 private:
  std::vector<double> extents_;
  std::vector<VariableSet> surroundings_;
};

// From the size class of each loop, so that their product needs no guard of its own.
double estimate_iterations(const Nest& nest, VariableSet loops, ir::SizeOracle& sizes);

// Whether an index moves by one element, up or down, with each step of the variable.
bool has_unit_stride(const Expr& index, int variable);

}  // namespace plait::passes
