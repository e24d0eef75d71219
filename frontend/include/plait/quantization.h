// Symmetric quantization to 8 or 4 bits, with a scale for each group of adjacent elements. With the defaults,
// the codes and the scales are those of GGUF's Q8_0, and with 4 bits those of its Q4_0.
#pragma once

#include <cstdint>
#include <optional>

#include <plait/tensor.h>

#pragma GCC visibility push(default)
namespace plait {

struct QuantizationOptions {
  int bits = 8;
  // It divides the axis, and with 4 bits it is even. With none, the whole axis is one group.
  std::optional<int64_t> group = 32;
  int axis = -1;
};

// Both have the rank of what was quantized, and its other extents.
struct Quantized {
  // With 8 bits, an i8 for each element. With 4 bits, a u8 for every two, each plus 8: the first half of a
  // group is in the low nibbles of its bytes, and the second half in the high ones.
  Tensor codes;
  // One for each group. It is NaN if the group holds a NaN or an infinity, or if its dtype cannot hold it.
  Tensor scales;
};

// x is a float, and is taken as f32. The scales are f16, bf16 or f32.
[[nodiscard]] Quantized quantize(Arg x, const QuantizationOptions& options = {}, DType scale_dtype = f16);

// Each code times its group's scale, in f32. It is a pending expression, which stays packed in products and
// in take. Only eval of the tensor itself expands it.
[[nodiscard]] Tensor dequantize(Arg codes, const Tensor& scales, const QuantizationOptions& options = {});

// dequantize of quantize, as ops that fuse. Its gradient is that of the identity.
[[nodiscard]] Tensor fake_quantize(Arg x, const QuantizationOptions& options = {}, DType scale_dtype = f16);

}  // namespace plait
#pragma GCC visibility pop
