// What profilers call a kernel.
#pragma once

#include <string>
#include <string_view>

#include "ir/kernel/matrix_product.h"
#include "passes/nest/nest.h"

namespace plait::passes {

// Such as "plait_max_exp_sum_f32_3fa2": its reductions and costliest ops, the dtype that it first stores, and
// a hash of its text. It names no source line, because all the places that need a kernel share it.
std::string kernel_name(const Nest& nest, const std::string& text);
// Such as "plait_sort_merge_3fa2".
std::string kernel_name(std::string_view role, const std::string& text);

// Such as "plait_matmul_nt_bf16_f32", where "t" is a transposed operand.
std::string kernel_name(const ir::MatrixProduct& product);

}  // namespace plait::passes
