// Products, and the norms and losses of neural networks.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>

#include <variant>

#include "python/bindings/bindings.h"

namespace plait::python {
namespace {

using MaybeTensor = std::optional<Tensor>;

void bind_norms(nb::module_& module) {
  const auto weight = "weight"_a = nb::none();
  const auto bias = "bias"_a = nb::none();
  const auto eps = "eps"_a = 1e-5;
  module
      .def("layer_norm", &layer_norm, "x"_a, weight, bias, nb::kw_only(), eps,
           "Over the last axis: (x - mean) / sqrt(variance + eps) * weight + bias.")
      .def("rms_norm", &rms_norm, "x"_a, "weight"_a, nb::kw_only(), "eps"_a = 1e-6,
           "Over the last axis: x / sqrt(mean(x * x) + eps) * weight.")
      .def("batch_norm", &batch_norm, "x"_a, "mean"_a, "variance"_a, weight, bias, nb::kw_only(), eps,
           "(x - mean) / sqrt(variance + eps) * weight + bias, for x[batch, channels, ...]. The others have "
           "an element for each channel.")
      .def(
          "batch_norm_training",
          [](Arg x, const MaybeTensor& scale, const MaybeTensor& shift, double epsilon) {
            NormalizedBatch batch = batch_norm_training(x, scale, shift, epsilon);
            return std::tuple(std::move(batch.output), std::move(batch.mean), std::move(batch.variance));
          },
          "x"_a, weight, bias, nb::kw_only(), eps,
          "batch_norm with the statistics of x itself. Returns the output, the mean and the variance, which "
          "has no correction.")
      .def("group_norm", &group_norm, "x"_a, "groups"_a, weight, bias, nb::kw_only(), eps,
           "Normalizes each sample of x[batch, channels, ...] over each group of adjacent channels. The "
           "weight and the bias have an element for each channel.");
}

Tensor loss_of(Arg logits, const Tensor& labels, const std::string& reduction, std::optional<int64_t> ignored,
               double smoothing) {
  const auto how = choice<LossReduction>(
      "reduction", reduction,
      {{"mean", LossReduction::mean}, {"sum", LossReduction::sum}, {"none", LossReduction::none}});
  return cross_entropy(logits, labels, {how, ignored, smoothing});
}

Tensor contracted(Arg a, const Tensor& b, const PerAxis<std::variant<int, std::pair<Axes, Axes>>>& given) {
  const auto& axes = given.value;
  if (const int* count = std::get_if<int>(&axes)) return tensordot(a, b, *count);
  return tensordot(a, b, std::get<1>(axes).first, std::get<1>(axes).second);
}

}  // namespace

void bind_networks(nb::module_& module) {
  bind_norms(module);
  module
      .def("matmul", &matmul, "x1"_a, "x2"_a,
           "x1 @ x2: the matrix product over the last two axes. The others broadcast.")
      .def("tensordot", contracted, "x1"_a, "x2"_a, nb::kw_only(), "axes"_a = 2,
           "The sum of products over the last `axes` axes of x1 and the first of x2, or over a pair of lists "
           "of axes.")
      .def("vecdot", &vecdot, "x1"_a, "x2"_a, nb::kw_only(), "axis"_a = -1,
           "The sum of x1 * x2 along one axis.")
      .def(
          "einsum",
          [](const std::string& equation, const nb::args& operands) {
            return einsum(equation, tensors_in(operands, "operands"), here());
          },
          "equation"_a, "operands"_a, "A sum of products in NumPy's notation, such as 'bij,bjk->bik'.")
      .def("linear", &linear, "x"_a, "weight"_a, "bias"_a = nb::none(), "x @ weight.T + bias.")
      .def("softmax", &softmax, "x"_a, "axis"_a = -1,
           "exp(x) / sum(exp(x)) along an axis, with no needless overflow.")
      .def("log_softmax", &log_softmax, "x"_a, "axis"_a = -1, "x - logsumexp(x) along an axis.")
      .def("cross_entropy", loss_of, "logits"_a, "labels"_a, nb::kw_only(), "reduction"_a = "mean",
           "ignored_label"_a = nb::none(), "label_smoothing"_a = 0.0,
           "The loss of logits[..., classes] against integer labels[...]. The reduction is 'mean', 'sum' or "
           "'none'. Rows with the ignored label have no loss, and do not count in a mean.");
}

}  // namespace plait::python
