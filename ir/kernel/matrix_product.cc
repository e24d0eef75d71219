#include "ir/kernel/matrix_product.h"

namespace plait::ir {

std::string to_string(const MatrixProduct& product) {
  const auto operand = [&](bool is_transposed) {
    return std::string(is_transposed ? "transposed " : "").append(name(product.operand_dtype));
  };
  return operand(product.left_is_transposed) + " by " + operand(product.right_is_transposed) + " to " +
         std::string(name(product.result_dtype)) + (product.in_tf32 ? " in tf32" : "");
}

}  // namespace plait::ir
