// Convolutions.
#include <nanobind/stl/variant.h>

#include <string>
#include <variant>

#include "python/bindings/bindings.h"

namespace plait::python {
namespace {

using AmountsOrRule = std::variant<Shape, std::string>;

ConvPadding conv_padding(const AmountsOrRule& padding) {
  if (const auto* amounts = std::get_if<Shape>(&padding)) return *amounts;
  return choice<AutoPad>("padding", std::get<std::string>(padding),
                         {{"valid", AutoPad::valid}, {"same", AutoPad::same}});
}

template <Tensor (*kConvolve)(Arg, const Tensor&, const ConvOptions&)>
void def_convolution(nb::module_& module, const char* name) {
  module.def(
      name,
      [](Arg x, const Tensor& weight, const std::optional<Tensor>& bias, const Shape& stride,
         const AmountsOrRule& padding, const Shape& dilation, int64_t groups) {
        return kConvolve(x, weight, {stride, conv_padding(padding), dilation, groups, bias});
      },
      "x"_a, "weight"_a, "bias"_a = nb::none(), "stride"_a = 1, "padding"_a = 0, "dilation"_a = 1,
      "groups"_a = 1,
      "Convolution as in PyTorch, which does not flip the kernel: x[batch, in, ...] with weight[out, in / "
      "groups, ...]. The padding may be 'valid', which is none, or 'same', which gives ceil(length / stride) "
      "results.");
}

template <Tensor (*kConvolve)(Arg, const Tensor&, const ConvTransposeOptions&)>
void def_transposed_convolution(nb::module_& module, const char* name) {
  module.def(
      name,
      [](Arg x, const Tensor& weight, const std::optional<Tensor>& bias, const Shape& stride,
         const AmountsOrRule& padding, const Shape& output_padding, const Shape& dilation, int64_t groups) {
        return kConvolve(x, weight, {stride, conv_padding(padding), output_padding, dilation, groups, bias});
      },
      "x"_a, "weight"_a, "bias"_a = nb::none(), nb::kw_only(), "stride"_a = 1, "padding"_a = 0,
      "output_padding"_a = 0, "dilation"_a = 1, "groups"_a = 1,
      "Transposed convolution as in PyTorch: x[batch, in, ...] with weight[in, out / groups, ...]. The "
      "padding is cut from both ends of the result, and output_padding lengthens it. The padding may be "
      "'valid', which is none, or 'same', which gives length * stride results.");
}

}  // namespace

void bind_convolution(nb::module_& module) {
  def_convolution<conv1d>(module, "conv1d");
  def_convolution<conv2d>(module, "conv2d");
  def_convolution<conv3d>(module, "conv3d");
  def_transposed_convolution<conv_transpose1d>(module, "conv_transpose1d");
  def_transposed_convolution<conv_transpose2d>(module, "conv_transpose2d");
  def_transposed_convolution<conv_transpose3d>(module, "conv_transpose3d");
}

}  // namespace plait::python
