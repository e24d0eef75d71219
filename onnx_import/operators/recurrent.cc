// RNN, GRU and LSTM. Each direction is a scan, and the products with its inputs come before it.
#include "onnx_import/operators.h"
#include "onnx_import/operators/activations.h"

namespace plait::onnx_import {
namespace {

// What one direction's cell computes with.
struct Direction {
  Tensor recurrence;  // [gates * hidden, hidden]
  Tensor bias;        // of that product
  std::vector<Activation> activations;
  std::optional<double> limit;
  std::optional<Tensor> peepholes;

  Tensor gate(size_t activation, const Tensor& x) const {
    return activations[activation](limit ? clip(x, -*limit, *limit) : x);
  }
};

// From the projected input and the state, to the next state. The first tensor of a state is the output.
using Cell = std::function<Tensors(const Direction& d, const Tensor& x, const Tensors& state)>;

struct Layer {
  int64_t gates;
  size_t states;
  std::vector<std::string> activations;
  Cell cell;
};

std::vector<Activation> activations_of(Node& n, const Layer& layer, size_t directions) {
  std::vector<std::string> names = n.texts("activations");
  const size_t count = layer.activations.size() * directions;
  if (!names.empty() && names.size() < count) refuse("it needs ", count, " activations");
  const std::vector<double> all_alphas = n.reals("activation_alpha");
  const std::vector<double> all_betas = n.reals("activation_beta");
  std::span<const double> alphas(all_alphas), betas(all_betas);
  std::vector<Activation> activations;
  for (size_t k = 0; k < count; ++k)
    activations.push_back(activation_called(
        names.empty() ? layer.activations[k % layer.activations.size()] : names[k], alphas, betas));
  return activations;
}

// Past a sequence's length, the state stays and the output is 0.
std::pair<Tensors, Tensor> run_direction(const Layer& layer, const Direction& d, const Tensor& projected,
                                         const Tensors& first, const std::optional<Tensor>& is_live,
                                         bool is_reversed) {
  const auto step = [&](const Tensors& state, const Tensors& x) {
    Tensors next = layer.cell(d, x[0], state);
    const Tensor output = is_live ? where(x[1], next[0], 0) : next[0];
    for (size_t k = 0; is_live && k < next.size(); ++k) next[k] = where(x[1], next[k], state[k]);
    return std::pair(next, Tensors{output});
  };
  auto [last, outputs] = scan(step, first, is_live ? Tensors{projected, *is_live} : Tensors{projected},
                              {.reverse = is_reversed});
  for (size_t k = 0; is_live && k < last.size(); ++k) last[k] = where(is_live->any(0), last[k], 0);
  return {last, outputs[0]};
}

Outputs recur(Node& n, const Layer& layer) {
  for (const size_t input : {0, 1, 2}) require_rank(n[input], 3, "each of X, W and R");
  const bool is_batch_first = n.flag("layout");
  const auto time_first = [&](const Tensor& x) {
    return is_batch_first ? widened(x).transpose(0, 1) : widened(x);
  };
  const std::string_view way = n.choice("direction", {"forward", "reverse", "bidirectional"});
  const int directions = way == "bidirectional" ? 2 : 1;
  const Tensor x = conform(time_first(n[0]), 2, n[1].extent(2));
  const Extent batch = x.extent(1);
  const int64_t hidden = n.size("hidden_size", n[2].size(2));
  const int64_t width = layer.gates * hidden;
  const Tensor biases = n.has(3) ? reshaped(widened(n[3]), {directions, 2, width})
                                 : zeros({directions, 2, width}, x.dtype(), n.device());
  const std::vector<Activation> activations = activations_of(n, layer, directions);
  const std::optional<Tensor> is_live =
      n.has(4) ? std::optional(positions_along(x, 0) < reshaped(n[4], {batch, 1})) : none;

  std::vector<Tensors> results(1 + layer.states);
  for (int index = 0; index < directions; ++index) {
    const auto own = activations.begin() + index * std::ssize(layer.activations);
    Direction d{reshaped(widened(n[2]), {directions, width, hidden})[index],
                biases[{index, 1}],
                {own, own + std::ssize(layer.activations)}};
    if (n.has_attribute("clip")) d.limit = n.real("clip");
    if (layer.states == 2 && n.has(7)) d.peepholes = reshaped(widened(n[7]), {directions, 3, hidden})[index];
    Tensors first;
    for (size_t input = 5; input < 5 + layer.states; ++input)
      first.push_back(n.has(input) ? conform(conform(time_first(n[input])[index], 0, batch), 1, hidden)
                                   : zeros({batch, hidden}, x.dtype(), n.device()));
    const Tensor projected = linear(x, widened(n[1])[index], biases[{index, 0}]);
    const auto [last, outputs] =
        run_direction(layer, d, projected, first, is_live, way == "reverse" || index == 1);
    results[0].push_back(outputs);
    for (size_t k = 0; k < layer.states; ++k) results[k + 1].push_back(last[k]);
  }
  Tensors outputs = {is_batch_first ? stack(results[0], 2).transpose(0, 1) : stack(results[0], 1)};
  for (size_t k = 1; k < results.size(); ++k) outputs.push_back(stack(results[k], is_batch_first ? 1 : 0));
  for (Tensor& each : outputs) each = each.astype(n[0].dtype());
  return outputs;
}

Outputs plain_layer(Node& n) {
  const Cell cell = [](const Direction& d, const Tensor& x, const Tensors& state) {
    return Tensors{d.gate(0, x + linear(state[0], d.recurrence, d.bias))};
  };
  return recur(n, {1, 1, {"Tanh"}, cell});
}

// The gates are in the order update, reset, new.
Outputs gated_layer(Node& n) {
  const bool resets_last = n.flag("linear_before_reset");
  const Cell cell = [=](const Direction& d, const Tensor& x, const Tensors& state) {
    const Tensors given = split(x, 3, 1);
    const Tensors fed = split(linear(state[0], d.recurrence, d.bias), 3, 1);
    const Tensor update = d.gate(0, given[0] + fed[0]);
    const Tensor reset = d.gate(0, given[1] + fed[1]);
    const Tensor recalled = resets_last
                                ? reset * fed[2]
                                : linear(reset * state[0], split(d.recurrence, 3)[2], split(d.bias, 3)[2]);
    return Tensors{(1 - update) * d.gate(1, given[2] + recalled) + update * state[0]};
  };
  return recur(n, {3, 1, {"Sigmoid", "Tanh"}, cell});
}

// The gates are in the order input, output, forget, cell.
Outputs memory_layer(Node& n) {
  const bool is_coupled = n.flag("input_forget");
  const Cell cell = [=](const Direction& d, const Tensor& x, const Tensors& state) {
    const Tensors sums = split(x + linear(state[0], d.recurrence, d.bias), 4, 1);
    const auto gate = [&](int which, const Tensor& memory) {
      return d.gate(0, d.peepholes ? sums[which] + (*d.peepholes)[which] * memory : sums[which]);
    };
    const Tensor input = gate(0, state[1]);
    const Tensor memory =
        (is_coupled ? 1 - input : gate(2, state[1])) * state[1] + input * d.gate(1, sums[3]);
    return Tensors{gate(1, memory) * d.activations[2](memory), memory};
  };
  return recur(n, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, cell});
}

}  // namespace

Operators recurrent_operators() {
  return {
      {"GRU",
       "activation_alpha activation_beta activations clip direction hidden_size layout linear_before_reset",
       gated_layer, 7},
      {"LSTM", "activation_alpha activation_beta activations clip direction hidden_size input_forget layout",
       memory_layer, 7},
      {"RNN", "activation_alpha activation_beta activations clip direction hidden_size layout", plain_layer,
       7},
  };
}

}  // namespace plait::onnx_import
