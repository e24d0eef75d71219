// ONNX's own quantized operators.
#include "onnx_import/operators/quantization.h"

#include "onnx_import/operators.h"
#include "onnx_import/operators/windows.h"

namespace plait::onnx_import {
namespace {

Tensor per_axis(const Tensor& parameter, const Tensor& x, int axis) {
  return parameter.ndim() > 1 ? stretch(parameter, extents_of(x)) : along(parameter, x, axis);
}

// Input 1 or 2, for the whole tensor, for each position along an axis, or for each block.
Tensor parameter_of(Node& n, size_t input) {
  const int64_t axis = n.integer("axis", 1);
  const int64_t block = n.size("block_size", 0, 0);
  if (is_same(product(extents_of(n[input])), 1)) return scalar(n[input]);
  if (block == 0) return along(n[input], n[0], axis_of(n[0], axis));
  return for_each_element(n[input], n[0], axis_of(n[0], axis), block);
}

std::optional<Tensor> zero_point_of(Node& n) {
  return n.value(2).number == 0 || !n.has(2) ? none : std::optional(parameter_of(n, 2));
}

Value quantize_linear(Node& n) {
  const int64_t asked = n.integer("output_dtype", 0);
  const ElementType type = n.has(2)     ? ElementType{n[2].dtype(), n.value(2).narrow_bits}
                           : asked != 0 ? element_type(asked)
                                        : ElementType{u8};
  const int64_t precision = n.integer("precision", 0);
  const DType working = precision != 0           ? element_type(precision).dtype
                        : is_float(n[1].dtype()) ? n[1].dtype()
                                                 : f32;
  const Tensor steps = widened(n[0].astype(working) / parameter_of(n, 1).astype(working));
  const std::optional<Tensor> zero = zero_point_of(n);
  const bool saturates = n.flag("saturate", true);
  if (!is_float(type.dtype)) return rounded_to_codes(steps, zero, type);
  return convert(zero ? steps + zero->astype(f32) : steps, type, saturates);
}

Tensor dequantize_linear(Node& n) {
  const int64_t asked = n.integer("output_dtype", 0);
  return dequantized(n[0], parameter_of(n, 1), zero_point_of(n))
      .astype(asked != 0 ? element_type(asked).dtype : n[1].dtype());
}

Tensor integer_convolution(Node& n, size_t x, size_t x_zero, size_t weight, size_t weight_zero) {
  const auto shifted = [&](size_t codes, size_t zero, int axis) {
    return less_zero_point(n[codes], n.has(zero) ? std::optional(along(n[zero], n[codes], axis)) : none);
  };
  return convolved(n, shifted(x, x_zero, 1), shifted(weight, weight_zero, 0)).astype(i32);
}

Value quantized_convolution(Node& n) {
  Tensor sums = integer_convolution(n, 0, 2, 3, 5);
  if (n.has(8)) sums = sums + along(n[8], sums, 1);
  return rounded_to_codes(sums.astype(f32) * (scalar(n[1]) * along(n[4], sums, 1) / scalar(n[6])),
                          scalar(n[7]), {n[7].dtype()});
}

Value quantized_product(Node& n) {
  const Tensor sums = integer_product(n[0], n[2], n[3], n[5]);
  const auto scale = [&](size_t input, int axis) { return per_axis(widened(n[input]), sums, axis); };
  const Tensor steps = sums.astype(f32) * (scale(1, -2) * scale(4, -1) / scale(6, -2));
  return rounded_to_codes(steps, per_axis(n[7], sums, -2), {n[7].dtype()});
}

}  // namespace

Tensor less_zero_point(const Tensor& codes, const std::optional<Tensor>& zero) {
  if (is_float(codes.dtype())) refuse("the codes must be integers, and are ", codes.dtype());
  return zero ? codes.astype(i32) - zero->astype(i32) : codes.astype(i32);
}

Tensor dequantized(const Tensor& codes, const Tensor& scale, const std::optional<Tensor>& zero) {
  const Tensor steps = zero ? codes.astype(f32) - zero->astype(f32) : codes.astype(f32);
  return steps * scale.astype(f32);
}

Value rounded_to_codes(const Tensor& steps, const std::optional<Tensor>& zero, ElementType type) {
  const auto [lowest, highest] = range_of(type);
  const Tensor whole = zero ? round(steps) + zero->astype(steps.dtype()) : round(steps);
  return {clip(whole, lowest, highest).astype(type.dtype), type.narrow_bits};
}

Tensor for_each_element(const Tensor& parameter, const Tensor& x, int axis, int64_t block) {
  require_rank(parameter, x.ndim(), "a scale or a zero point for blocks");
  const Tensor blocks = conform(parameter, axis, (x.extent(axis) + (block - 1)) / block);
  return stretch(repeat(blocks, block, axis).narrow(axis, 0, x.extent(axis)), extents_of(x));
}

// The range is widened to hold 0. If it is then empty, ONNX Runtime takes a scale of 1.
Tensors quantized_by_range(const Tensor& x) {
  const Tensor lowest = minimum(x.min(), 0);
  const Tensor range = maximum(x.max(), 0) - lowest;
  const Tensor scale = where(range == 0, 1, range / 255);
  const Tensor zero = round(clip(-lowest / scale, 0, 255)).astype(u8);
  return {rounded_to_codes(x / scale, zero, {u8}).tensor, scale, zero};
}

Tensor integer_product(const Tensor& a, const std::optional<Tensor>& a_zero, const Tensor& b,
                       const std::optional<Tensor>& b_zero) {
  const auto shifted = [](const Tensor& codes, const std::optional<Tensor>& zero, int axis) {
    const bool is_zero = !zero || (!zero->is_traced() && !zero->astype(i32).any().item<bool>());
    return less_zero_point(codes, is_zero ? none : std::optional(per_axis(*zero, codes, axis)));
  };
  return multiplied(shifted(a, a_zero, -2), shifted(b, b_zero, -1)).astype(i32);
}

Operators quantized_operators() {
  return {
      {"ConvInteger", "auto_pad dilations group kernel_shape pads strides",
       [](Node& n) { return integer_convolution(n, 0, 2, 1, 3); }},
      {"DequantizeLinear", "axis block_size output_dtype", dequantize_linear},
      {"DynamicQuantizeLinear", "", [](Node& n) { return quantized_by_range(n[0]); }},
      {"MatMulInteger", "",
       [](Node& n) { return integer_product(n[0], n.optional(2), n[1], n.optional(3)); }},
      {"QLinearConv", "auto_pad dilations group kernel_shape pads strides", quantized_convolution},
      {"QLinearMatMul", "", quantized_product},
      {"QuantizeLinear", "axis block_size output_dtype precision saturate", quantize_linear},
      {"com.microsoft.DequantizeLinear", "axis", dequantize_linear},
      {"com.microsoft.QuantizeLinear", "axis", quantize_linear},
  };
}

}  // namespace plait::onnx_import
