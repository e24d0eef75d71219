// Quantization.
#include "python/bindings/bindings.h"

namespace plait::python {

void bind_quantization(nb::module_& module) {
  module
      .def(
          "quantize",
          [](Arg x, int bits, std::optional<int64_t> group, Axis axis, DType scale_dtype) {
            auto [codes, scales] = quantize(x, {bits, group, axis}, scale_dtype);
            return std::pair(std::move(codes), std::move(scales));
          },
          "x"_a, "bits"_a = 8, "group"_a.none() = 32, "axis"_a = -1, nb::kw_only(), "scale_dtype"_a = f16,
          "Returns integer codes of 8 or 4 bits, and a scale for each group of elements along the axis. With "
          "group=None, the whole axis is one group. Two codes of 4 bits share a byte.")
      .def(
          "dequantize",
          [](Arg codes, const Tensor& scales, int bits, std::optional<int64_t> group, Axis axis) {
            return dequantize(codes, scales, {bits, group, axis});
          },
          "codes"_a, "scales"_a, "bits"_a = 8, "group"_a.none() = 32, "axis"_a = -1,
          "Each code times its group's scale, in float32. It is an expression that stays packed in products "
          "and in take.")
      .def(
          "fake_quantize",
          [](Arg x, int bits, std::optional<int64_t> group, Axis axis, DType scale_dtype) {
            return fake_quantize(x, {bits, group, axis}, scale_dtype);
          },
          "x"_a, "bits"_a = 8, "group"_a.none() = 32, "axis"_a = -1, nb::kw_only(), "scale_dtype"_a = f16,
          "dequantize of quantize, as ops that fuse. Its gradient is that of the identity.");
}

}  // namespace plait::python
