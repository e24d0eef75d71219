// Prepares a product for tensor cores, which are fed at their rate only by asynchronous copies of aligned
// vectors. For each operand, this finds a loop that such vectors can run along, and makes it the fastest of
// its kind. An operand that has none is first written out in a layout that has, if it is read often enough.
// So a convolution's image and weights get their channels last, and the image gets its pad.
#pragma once

#include <vector>

#include "passes/nest/product.h"
#include "passes/strategies/tensor_cores/elements.h"

namespace plait::passes {

struct LaidOutProduct {
  struct Copy {
    int operand;  // of the original dot
    Nest nest;
  };

  std::vector<Copy> copies;
  // Its dot has the rows' operand first. Both are casts of the instruction's elements, or those themselves.
  Nest nest;
};

enum class Copies : uint8_t { never, if_they_pay };

LaidOutProduct lay_out_operands(const Nest& nest, const Product& product, const TensorCores& cores,
                                Copies copies, ir::SizeOracle& sizes);

}  // namespace plait::passes
