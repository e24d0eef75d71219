// Splits a product's nest around a call of a library, which takes plain strided matrices. Of all that
// follows the sum, it can add a bias and round to the operands' dtype.
#pragma once

#include <optional>
#include <vector>

#include "ir/algebra/size_oracle.h"
#include "ir/plan/library_call.h"
#include "passes/nest/product.h"

namespace plait::passes {

// Every part has the memories of the original, followed by temporaries.
struct LibraryProduct {
  // Writes out an operand that is computed, or that lies in a way that the library cannot read.
  struct Copy {
    int operand = 0;  // among the dot's
    Nest nest;
  };
  struct Place {
    int memory = 0;
    Expr offset;  // in elements
  };

  std::vector<Copy> copies;
  ir::MatrixProduct call;
  std::vector<Place> places;  // of the call's buffers
  std::vector<Expr> sizes;    // the call's other arguments
  std::optional<Nest> rest;   // all that follows the library's result, unless only that is stored
  std::vector<Nest::Memory> memories;
};

// Nothing, if the library lacks the dtype, or if copying an operand would cost more than the library gains.
std::optional<LibraryProduct> split_for_library(const Nest& nest, const Product& product,
                                                ir::SizeOracle& sizes);

}  // namespace plait::passes
