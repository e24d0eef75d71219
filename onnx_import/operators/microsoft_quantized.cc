// The quantized operators that ONNX Runtime's optimizer and quantizer write.
#include "onnx_import/operators.h"
#include "onnx_import/operators/quantization.h"
#include "onnx_import/operators/windows.h"

namespace plait::onnx_import {
namespace {

// An operand is three inputs in a row: its codes, its scale and its zero point.
Tensor operand_at(Node& n, size_t first) {
  return dequantized(n[first], scalar(n[first + 1]),
                     n.has(first + 2) ? std::optional(scalar(n[first + 2])) : none);
}

// The result's scale and zero point are two more.
Value result_at(Node& n, size_t first, const Tensor& x, DType dtype) {
  return rounded_to_codes(x / scalar(n[first]), n.has(first + 1) ? std::optional(scalar(n[first + 1])) : none,
                          {dtype});
}

auto between_codes(Tensor (*op)(Node& n, const Tensor& x)) {
  return [op](Node& n) {
    const bool is_last = n.flag("channels_last");
    const Tensor result = op(n, is_last ? moveaxis(operand_at(n, 0), -1, 1) : operand_at(n, 0));
    return result_at(n, 3, is_last ? moveaxis(result, 1, -1) : result, n[0].dtype());
  };
}

auto on_two(Tensor (*op)(Operand, Operand)) {
  return [op](Node& n) {
    const Tensors both = aligned({operand_at(n, 0), operand_at(n, 3)});
    return result_at(n, 6, op(both[0], both[1]), n[0].dtype());
  };
}

Tensor softmax_of_opset(Node& n, const Tensor& x) {
  const int axis = axis_of(x, n.integer("axis", -1));
  return n.integer("opset") < 13 ? softmax(x.flatten(axis, -1)).reshape(x.shape()) : softmax(x, axis);
}

Value concatenated(Node& n) {
  Tensors parts;
  for (size_t first = 2; first < n.input_count(); first += 3) parts.push_back(operand_at(n, first));
  return result_at(n, 0, joined(parts, axis_of(n[2], n.integer("axis"))), n[1].dtype());
}

Value selected(Node& n) {
  const Tensors all = aligned({n[0], operand_at(n, 1), operand_at(n, 4)});
  return result_at(n, 7, where(all[0], all[1], all[2]), n[1].dtype());
}

Tensor rescaled(const Tensor& sums, const Tensor& a_scale, const Tensor& b_scale,
                const std::optional<Tensor>& bias) {
  const Tensor columns = b_scale.ndim() > 1 ? b_scale : along(b_scale, sums, -1);
  const Tensor result = sums.astype(f32) * (widened(scalar(a_scale)) * widened(columns));
  return (bias ? result + widened(*bias) : result).astype(b_scale.dtype());
}

Tensor product_to_float(Node& n) {
  return rescaled(integer_product(n[0], n.optional(4), n[1], n.optional(5)), n[2], n[3], n.optional(6));
}

Tensor dynamic_product(Node& n) {
  const Tensors a = quantized_by_range(n[0]);
  return rescaled(integer_product(a[0], a[2], n[1], n.optional(3)), a[1], n[2], n.optional(4));
}

Value quantized_gemm(Node& n) {
  Tensor sums =
      integer_product(n.flag("transA") ? n[0].t() : n[0], n[2], n.flag("transB") ? n[3].t() : n[3], n[5]);
  if (n.has(6)) sums = sums + stretch(n[6], extents_of(sums));
  const Tensor result = rescaled(sums, n[1] * n.real("alpha", 1), n[4], none);
  return n.has(7) ? result_at(n, 7, result, n[n.has(8) ? 8 : 0].dtype()) : result;
}

int bits_of(Node& n) {
  const int64_t bits = n.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) refuse("bits = ", bits, " is not supported");
  return static_cast<int>(bits);
}

// The weight is [N, blocks, packed codes].
Tensor product_by_blocks(Node& n) {
  n.disregard("accuracy_level");  // It allows less precision, and asks for none.
  if (n.flag("weight_prepacked")) refuse("a prepacked weight is not supported");
  const int bits = bits_of(n);
  const int64_t rows = n.size("N");
  const int64_t depth = n.size("K");
  const int64_t block = n.size("block_size");
  const int64_t blocks = (depth + block - 1) / block;
  const Tensor codes = unpack_bits(n[1].reshape({rows, blocks, -1}), bits).reshape({rows, blocks, block});
  Tensor zero = full({}, 1 << (bits - 1), f32, n.device());
  if (n.has(3)) {
    const Tensor given = n[3].reshape({rows, -1});
    zero = (given.dtype() == u8 ? unpack_bits(given, bits) : given).narrow(1, 0, blocks).unsqueeze(2);
  }
  const Tensor weight =
      dequantized(codes, n[2].reshape({rows, blocks, 1}), zero).flatten(1, 2).narrow(1, 0, depth);
  const Tensor result = linear(widened(conform(n[0], -1, depth)), weight);
  return (n.has(5) ? result + widened(n[5]) : result).astype(n[0].dtype());
}

// Codes that are u8 are packed along the last axis. An index that is out of range gives zeros.
Tensor gathered_blocks(Node& n) {
  const int bits = bits_of(n);
  const bool is_packed = n[0].dtype() == u8 && n.value(0).narrow_bits == 0;
  const Tensor codes = is_packed ? unpack_bits(n[0], bits) : n[0];
  const int axis = axis_of(codes, n.integer("quantize_axis", 1));
  const auto spread = [&, block = n.size("block_size", 128)](const Tensor& x) {
    return for_each_element(x, codes, axis, block);
  };
  std::optional<Tensor> zero = is_packed ? std::optional(full({}, 1 << (bits - 1), f32, n.device())) : none;
  if (n.has(3)) zero = spread(is_packed ? unpack_bits(n[3], bits).narrow(-1, 0, n[2].extent(-1)) : n[3]);
  const int gathered = axis_of(codes, n.integer("gather_axis", 0));
  const Tensor is_inside = (n[1] >= -codes.extent(gathered)) & (n[1] < codes.extent(gathered));
  const Tensor rows = take(dequantized(codes, spread(n[2]), zero), where(is_inside, n[1], 0), gathered);
  Extents shape = extents_of(n[1]);
  shape.resize(shape.size() + codes.ndim() - gathered - 1, 1);
  return where(is_inside.reshape(shape), rows, 0).astype(n[2].dtype());
}

}  // namespace

Operators microsoft_quantized_operators() {
  using X = const Tensor&;
  return {
      {"com.microsoft.DynamicQuantizeMatMul", "", dynamic_product},
      {"com.microsoft.GatherBlockQuantized", "bits block_size gather_axis quantize_axis", gathered_blocks},
      {"com.microsoft.MatMulIntegerToFloat", "", product_to_float},
      {"com.microsoft.MatMulNBits", "K N accuracy_level bits block_size weight_prepacked", product_by_blocks},
      {"com.microsoft.QGemm", "alpha transA transB", quantized_gemm},
      {"com.microsoft.QLinearAdd", "", on_two(add)},
      {"com.microsoft.QLinearAveragePool",
       "auto_pad ceil_mode channels_last count_include_pad kernel_shape pads strides",
       between_codes(average_pooled)},
      {"com.microsoft.QLinearConcat", "axis", concatenated},
      {"com.microsoft.QLinearGlobalAveragePool", "channels_last",
       between_codes([](Node&, X x) { return x.mean(axes_from(x, 2), keepdims); })},
      {"com.microsoft.QLinearLeakyRelu", "alpha",
       between_codes([](Node& n, X x) { return where(x < 0, x * n.real("alpha", 0.01F), x); })},
      {"com.microsoft.QLinearMul", "", on_two(multiply)},
      {"com.microsoft.QLinearSigmoid", "", between_codes([](Node&, X x) { return sigmoid(x); })},
      {"com.microsoft.QLinearSoftmax", "axis opset", between_codes(softmax_of_opset)},
      {"com.microsoft.QLinearWhere", "", selected},
  };
}

}  // namespace plait::onnx_import
