// Finds the windows of a convolution in a product: pairs of a column loop and a depth loop that the right
// operand sees only as stride * column + dilation * tap. That operand is then a function of fewer variables,
// the positions in an image, and can be computed once for each of those and not once for each tap.
#pragma once

#include <vector>

#include "passes/nest/product.h"

namespace plait::passes {

struct SlidingAxis {
  int column = 0;
  int tap = 0;
  int64_t stride = 1;  // it or the dilation is 1
  int64_t dilation = 1;
};

// The windows of either operand. Here the tap may be the loop of the side, and the column that of the depth,
// as in the gradient by a convolution's weights. No loop is in two.
std::vector<SlidingAxis> find_windows(const Nest& nest, Nest::ValueId operand, VariableSet depth);

// The last loops of the columns with the last of the depth, outermost first. None unless windows overlap
// along the last.
std::vector<SlidingAxis> find_sliding_axes(const Nest& nest, const Product& product);

// A new variable, and where it stands for a column and a tap.
struct ImageAxis {
  int variable = 0;
  Expr index;
  int64_t halo = 0;  // the positions that a range of columns needs beyond as many as it has
};

struct Image {
  Nest::ValueId value = 0;
  std::vector<ImageAxis> axes;  // for each sliding axis
  // A stride divides an axis into phases, so that adjacent columns read adjacent positions of one.
  VariableSet phases;
};

// Makes the product's right operand an `at` of such an image. The dots keep their order among the values.
Image separate_image(Nest& nest, Nest::ValueId right, const std::vector<SlidingAxis>& axes,
                     ir::SizeOracle& sizes);

}  // namespace plait::passes
