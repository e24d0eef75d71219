// Convolutions.
#include "python/bindings/bindings.h"

namespace plait::python {
namespace {

template <Tensor (*kConvolve)(Arg, const Tensor&, const ConvOptions&)>
void def_convolution(nb::module_& module, const char* name) {
  module.def(
      name,
      [](Arg x, const Tensor& weight, const std::optional<Tensor>& bias, const Shape& stride,
         const Shape& padding, const Shape& dilation,
         int64_t groups) { return kConvolve(x, weight, {stride, padding, dilation, groups, bias}); },
      "x"_a, "weight"_a, "bias"_a = nb::none(), "stride"_a = 1, "padding"_a = 0, "dilation"_a = 1,
      "groups"_a = 1,
      "Convolution as in PyTorch, which does not flip the kernel: x[batch, in, ...] with weight[out, in / "
      "groups, ...].");
}

}  // namespace

void bind_convolution(nb::module_& module) {
  def_convolution<conv1d>(module, "conv1d");
  def_convolution<conv2d>(module, "conv2d");
}

}  // namespace plait::python
