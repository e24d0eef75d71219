// The steps that the quantized operators are made of. A scale or a zero point broadcasts to its tensor.
#pragma once

#include "onnx_import/node.h"

namespace plait::onnx_import {

// As i32.
Tensor less_zero_point(const Tensor& codes, const std::optional<Tensor>& zero);
// In f32.
Tensor dequantized(const Tensor& codes, const Tensor& scale, const std::optional<Tensor>& zero);
// The codes of what has been divided by its scale.
Value rounded_to_codes(const Tensor& steps, const std::optional<Tensor>& zero, ElementType type);

// A scale or a zero point with an entry for each block along an axis of x, as one for each element.
Tensor for_each_element(const Tensor& parameter, const Tensor& x, int axis, int64_t block);

// The codes, the scale and the zero point of DynamicQuantizeLinear.
Tensors quantized_by_range(const Tensor& x);

// An i32 matrix product. A zero point that is a vector is for the rows of a, or for the columns of b.
Tensor integer_product(const Tensor& a, const std::optional<Tensor>& a_zero, const Tensor& b,
                       const std::optional<Tensor>& b_zero);

}  // namespace plait::onnx_import
