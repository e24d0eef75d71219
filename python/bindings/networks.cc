// Products, and the layers and losses of neural networks.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/variant.h>

#include <variant>

#include "python/bindings/bindings.h"

namespace plait::python {
namespace {

using MaybeTensor = std::optional<Tensor>;

template <Tensor (*kConvolve)(Arg, const Tensor&, const ConvOptions&)>
void def_convolution(nb::module_& module, const char* name) {
  module.def(
      name,
      [](Arg x, const Tensor& weight, const MaybeTensor& bias, const Shape& stride, const Shape& padding,
         const Shape& dilation,
         int64_t groups) { return kConvolve(x, weight, {stride, padding, dilation, groups, bias}); },
      "x"_a, "weight"_a, "bias"_a = nb::none(), nb::kw_only(), "stride"_a = 1, "padding"_a = 0,
      "dilation"_a = 1, "groups"_a = 1,
      "As in PyTorch: x[batch, in, ...] with weight[out, in / groups, ...].");
}

template <Tensor (*kPool)(Arg, const Shape&, const PoolOptions&)>
void def_pool(nb::module_& module, const char* name) {
  module.def(
      name,
      [](Arg x, const Shape& window, const std::optional<Shape>& stride, const Shape& padding) {
        return kPool(x, window, {.stride = stride.value_or(Shape()), .padding = padding});
      },
      "x"_a, "window"_a, nb::kw_only(), "stride"_a = nb::none(), "padding"_a = 0,
      "Over the last two axes. The stride is by default the window's size.");
}

Tensor contracted(Arg a, const Tensor& b, const PerAxis<std::variant<int, std::pair<Axes, Axes>>>& given) {
  const auto& axes = given.value;
  if (const int* count = std::get_if<int>(&axes)) return tensordot(a, b, *count);
  return tensordot(a, b, std::get<1>(axes).first, std::get<1>(axes).second);
}

}  // namespace

void bind_networks(nb::module_& module) {
  def_convolution<conv1d>(module, "conv1d");
  def_convolution<conv2d>(module, "conv2d");
  def_pool<max_pool2d>(module, "max_pool2d");
  def_pool<avg_pool2d>(module, "avg_pool2d");
  module.def("matmul", &matmul, "x1"_a, "x2"_a)
      .def("tensordot", contracted, "x1"_a, "x2"_a, nb::kw_only(), "axes"_a = 2)
      .def("vecdot", &vecdot, "x1"_a, "x2"_a, nb::kw_only(), "axis"_a = -1)
      .def(
          "einsum",
          [](const std::string& equation, const nb::args& operands) {
            return einsum(equation, tensors_in(operands), here());
          },
          "equation"_a, "operands"_a, "In NumPy's notation.")
      .def("linear", &linear, "x"_a, "weight"_a, "bias"_a = nb::none(), "x @ weight.T + bias.")
      .def(
          "attention",
          [](Arg q, const Tensor& k, const Tensor& v, bool causal, const MaybeTensor& mask,
             std::optional<double> scale) { return attention(q, k, v, {causal, mask, scale}); },
          "q"_a, "k"_a, "v"_a, nb::kw_only(), "causal"_a = false, "mask"_a = nb::none(),
          "scale"_a = nb::none(),
          "softmax(scale * q @ k.mT) @ v, in one kernel that never stores the scores.")
      .def("softmax", &softmax, "x"_a, "axis"_a = -1)
      .def("log_softmax", &log_softmax, "x"_a, "axis"_a = -1)
      .def("layer_norm", &layer_norm, "x"_a, "weight"_a = nb::none(), "bias"_a = nb::none(), nb::kw_only(),
           "eps"_a = 1e-5, "Over the last axis.")
      .def("rms_norm", &rms_norm, "x"_a, "weight"_a, nb::kw_only(), "eps"_a = 1e-6, "Over the last axis.")
      .def(
          "cross_entropy",
          [](Arg logits, const Tensor& labels, std::optional<int64_t> ignored, double smoothing) {
            return cross_entropy(logits, labels, {.ignored_label = ignored, .label_smoothing = smoothing});
          },
          "logits"_a, "labels"_a, nb::kw_only(), "ignored_label"_a = nb::none(), "label_smoothing"_a = 0.0,
          "The mean loss of logits[..., classes] against integer labels[...].");
}

}  // namespace plait::python
