#include "ir/plan/library_call.h"

#include <absl/strings/str_cat.h>

namespace plait::ir {
namespace {

std::string name_of(const MatrixProduct& product) {
  return absl::StrCat("matmul_", product.left_is_transposed ? "t" : "n",
                      product.right_is_transposed ? "t" : "n", "_", std::string(name(product.operand_dtype)),
                      "_", std::string(name(product.result_dtype)), product.has_bias ? "_bias" : "",
                      product.in_tf32 ? "_tf32" : "");
}

std::string name_of(const LapackRoutine& call) {
  return absl::StrCat(std::string(name(call.routine)), call.is_complex ? "_c" : "_f",
                      bit_size(call.dtype) * (call.is_complex ? 2 : 1));
}

const char* library_for(const MatrixProduct& /*product*/) { return "cuBLASLt"; }
const char* library_for(const LapackRoutine& /*call*/) { return "LAPACK"; }

}  // namespace

int LapackRoutine::result_count() const { return static_cast<int>(linalg_results({routine}, {}).size()); }

std::string refusal_on_gpu(const LapackRoutine& call) {
  return absl::StrCat(
      "linalg's ", std::string(public_name(call.routine)),
      " needs LAPACK for these matrices, and that does not run on a GPU: move them with to(cpu)");
}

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
  return operand(product.left_is_transposed) + " by " + operand(product.right_is_transposed) +
         (product.has_bias ? " plus a bias to " : " to ") + std::string(name(product.result_dtype)) +
         (product.in_tf32 ? " in tf32" : "");
}

}  // namespace plait::ir
