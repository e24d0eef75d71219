#include "onnx_import/operators/activations.h"

#include <algorithm>

#include "onnx_import/model_file.h"
#include "onnx_import/operators.h"

namespace plait::onnx_import {
namespace {

struct Formula {
  std::string_view name;
  std::optional<double> alpha;  // the defaults of the parameters that it has
  std::optional<double> beta;
  Tensor (*apply)(const Tensor& x, double alpha, double beta);
};

Tensor softplus(const Tensor& x) { return logaddexp(x, 0); }

const Formula kFormulas[] = {
    {"Affine", 1, 0, [](const Tensor& x, double a, double b) { return a * x + b; }},
    {"Celu", 1, none,
     [](const Tensor& x, double a, double) { return relu(x) + minimum(a * expm1(x / a), 0); }},
    {"Elu", 1, none, [](const Tensor& x, double a, double) { return where(x < 0, a * expm1(x), x); }},
    {"HardSigmoid", 0.2F, 0.5, [](const Tensor& x, double a, double b) { return clip(a * x + b, 0, 1); }},
    {"HardSwish", none, none,
     [](const Tensor& x, double, double) { return x * clip(x * (1.0 / 6) + 0.5, 0, 1); }},
    {"LeakyRelu", 0.01F, none, [](const Tensor& x, double a, double) { return where(x < 0, a * x, x); }},
    {"Mish", none, none, [](const Tensor& x, double, double) { return x * tanh(softplus(x)); }},
    {"Relu", none, none, [](const Tensor& x, double, double) { return relu(x); }},
    {"ScaledTanh", 1, 1, [](const Tensor& x, double a, double b) { return a * tanh(b * x); }},
    {"Sigmoid", none, none, [](const Tensor& x, double, double) { return sigmoid(x); }},
    {"Softplus", none, none, [](const Tensor& x, double, double) { return softplus(x); }},
    {"Softsign", none, none, [](const Tensor& x, double, double) { return x / (1 + abs(x)); }},
    {"Swish", 1, none,
     [](const Tensor& x, double a, double) { return a == 1 ? silu(x) : x * sigmoid(a * x); }},
    {"Tanh", none, none, [](const Tensor& x, double, double) { return tanh(x); }},
    {"ThresholdedRelu", 1, none, [](const Tensor& x, double a, double) { return where(x > a, x, 0); }},
};

const Formula& formula_called(std::string_view name) {
  const auto same_letter = [](char a, char b) { return (a | 32) == (b | 32); };
  for (const Formula& formula : kFormulas) {
    if (std::ranges::equal(formula.name, name, same_letter)) return formula;
  }
  refuse("the activation '", quotable(name), "' is not supported");
}

Operator by_formula(std::string_view name) {
  const Formula& formula = formula_called(name);
  const auto record = [&formula](Node& n) {
    const double alpha = formula.alpha ? n.real("alpha", formula.alpha) : 0;
    const double beta = formula.beta ? n.real("beta", formula.beta) : 0;
    return formula.apply(widened(n[0]), alpha, beta).astype(n[0].dtype());
  };
  return {name, formula.beta ? "alpha beta" : formula.alpha ? "alpha" : "", record};
}

// Computes `body` of the widened inputs, which broadcast together.
auto in_f32(Tensor (*body)(Node& n, const Tensors& x)) {
  return [body](Node& n) {
    Tensors operands;
    for (size_t input = 0; input < n.input_count(); ++input) {
      if (input == 0 || n.has(input)) operands.push_back(widened(n[input]));
    }
    return body(n, aligned(operands)).astype(n[0].dtype());
  };
}

Tensor chosen_gelu(Node& n, const Tensor& x) {
  return n.choice("approximate", {"none", "tanh"}) == "tanh" ? gelu_tanh(x) : gelu(x);
}

Tensor selu(Node& n, const Tensors& x) {
  const Tensor below = n.real("alpha", 1.67326319217681884765625) * expm1(x.at(0));
  return n.real("gamma", 1.05070102214813232421875) * where(x[0] > 0, x[0], below);
}

Tensor shrink(Node& n, const Tensors& x) {
  const double limit = n.real("lambd", 0.5);
  const double bias = n.real("bias", 0);
  return where(x.at(0) < -limit, x[0] + bias, where(x[0] > limit, x[0] - bias, 0));
}

Tensor biased(const Tensors& x) { return x.size() > 1 ? x[0] + x[1] : x.at(0); }

Tensor swish(const Tensor& x, double alpha) { return formula_called("Swish").apply(x, alpha, 0); }

// Before opset 13, the axis and all after it count as one.
auto over_axis(Tensor (*op)(Arg, Axis)) {
  return [op](Node& n) {
    const Tensor& x = n[0];
    const int axis = axis_of(x, n.integer("axis", n.version() < 13 ? 1 : -1));
    return n.version() < 13 ? op(x.flatten(axis, -1), -1).reshape(x.shape()) : op(x, axis);
  };
}

Tensor hardmax(Arg given, Axis axis) {
  const Tensor& x = given.tensor();
  return (x.argmax(axis, keepdims) == positions_along(x, axis)).astype(x.dtype());
}

}  // namespace

Tensor precise_log_softmax(Arg given, Axis axis) {
  const Tensor x = widened(given.tensor());
  if (is_same(x.extent(axis), 0)) return given.tensor();
  const Tensor shifted = x - stop_gradient(x.max(axis, keepdims));
  const Tensor is_largest = shifted == 0;
  const Tensor others = (exp(shifted) - is_largest).sum(axis, keepdims) +
                        (is_largest.sum(axis, keepdims) - 1).astype(x.dtype());
  return (shifted - log1p(others)).astype(given.tensor().dtype());
}

Activation activation_called(const std::string& name, std::span<const double>& alphas,
                             std::span<const double>& betas) {
  const auto take = [](std::span<const double>& given, std::optional<double> fallback) {
    if (!fallback || given.empty()) return fallback.value_or(0);
    return std::exchange(given, given.subspan(1)).front();
  };
  const Formula& formula = formula_called(name);
  return [apply = formula.apply, alpha = take(alphas, formula.alpha),
          beta = take(betas, formula.beta)](const Tensor& x) { return apply(x, alpha, beta); };
}

Operators activation_operators() {
  using X = const Tensors&;
  Operators rows = {
      {"GeGLU", "approximate", in_f32([](Node& n, X x) { return chosen_gelu(n, x.at(0)) * x.at(1); })},
      {"Gelu", "approximate", in_f32([](Node& n, X x) { return chosen_gelu(n, x.at(0)); })},
      {"Hardmax", "axis", over_axis(hardmax)},
      {"LogSoftmax", "axis", over_axis(precise_log_softmax)},
      {"PRelu", "", in_f32([](Node&, X x) { return where(x.at(0) < 0, x[0] * x.at(1), x[0]); }), 7},
      {"Selu", "alpha gamma", in_f32(selu), 6},
      {"Shrink", "bias lambd", in_f32(shrink)},
      {"Softmax", "axis", over_axis(softmax)},
      {"SwiGLU", "alpha", in_f32([](Node& n, X x) { return swish(x.at(0), n.real("alpha", 1)) * x.at(1); })},
      {"com.microsoft.BiasGelu", "", in_f32([](Node&, X x) { return gelu(biased(x)); })},
      {"com.microsoft.FastGelu", "", in_f32([](Node&, X x) { return gelu_tanh(biased(x)); })},
      {"com.microsoft.Gelu", "", in_f32([](Node&, X x) { return gelu(x.at(0)); })},
      {"com.microsoft.QuickGelu", "alpha",
       in_f32([](Node& n, X x) { return swish(x.at(0), n.real("alpha", 1.702F)); })},
  };
  for (const char* name : {"Celu", "Elu", "HardSigmoid", "HardSwish", "LeakyRelu", "Mish", "Relu", "Sigmoid",
                           "Softplus", "Softsign", "Swish", "ThresholdedRelu"})
    rows.push_back(by_formula(name));
  return rows;
}

}  // namespace plait::onnx_import
