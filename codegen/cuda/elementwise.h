// Elementwise ops and literals as CUDA expressions.
#pragma once

#include <span>
#include <string>

#include "ir/literal.h"
#include "ir/op.h"

namespace plait::codegen::cuda {

inline std::string type_name(ir::DType dtype) { return std::string(ir::name(dtype)); }

std::string literal_text(const ir::Literal& literal);

// `x` are names or subscripts, so each may be used twice. `operand` is the dtype of the last.
std::string elementwise_text(ir::Op op, ir::DType result, ir::DType operand, std::span<const std::string> x);

}  // namespace plait::codegen::cuda
