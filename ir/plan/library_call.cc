#include "ir/plan/library_call.h"

#include <absl/strings/str_cat.h>

namespace plait::ir {
namespace {

std::string name_of(const MatrixProduct& product) {
  return absl::StrCat("matmul_", product.left_is_transposed ? "t" : "n",
                      product.right_is_transposed ? "t" : "n", "_", std::string(name(product.operand_dtype)),
                      "_", std::string(name(product.result_dtype)), product.in_tf32 ? "_tf32" : "");
}

const char* library_for(const MatrixProduct& /*product*/) { return "cuBLASLt"; }

}  // namespace

std::string name(const Routine& routine) {
  return std::visit([](const auto& each) { return name_of(each); }, routine);
}

std::string library_of(const Routine& routine) {
  return std::visit([](const auto& each) { return library_for(each); }, routine);
}

std::string to_string(const MatrixProduct& product) {
  const auto operand = [&](bool is_transposed) {
    return std::string(is_transposed ? "transposed " : "").append(name(product.operand_dtype));
  };
  return operand(product.left_is_transposed) + " by " + operand(product.right_is_transposed) + " to " +
         std::string(name(product.result_dtype)) + (product.in_tf32 ? " in tf32" : "");
}

}  // namespace plait::ir
