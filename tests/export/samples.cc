#include "tests/export/samples.h"

#include <utility>

#include "frontend/function/state.h"

namespace plait::export_test {
namespace {

Function padded_stencil(Device device) {
  const auto body = [](const Tensors& in) -> Tensors {
    const Tensor padded = pad(in[0], {{1, 1}, {1, 1}});
    const auto shifted = [&](int down, int right) {
      return padded.narrow(0, down, in[0].extent(0)).narrow(1, right, in[0].extent(1));
    };
    return {shifted(0, 1) + shifted(2, 1) + shifted(1, 0) + shifted(1, 2) - 4 * in[0]};
  };
  return trace(body, {{f32, {"height", "width"}, device}});
}

// Several kernels, with temporaries between them, and results of several dtypes and ranks.
Function column_statistics(Device device) {
  const auto body = [](const Tensors& in) -> Tensors {
    const Tensor centered = in[0] - in[0].mean(0, keepdims);
    const Tensor weights = softmax(centered);
    return {weights, (centered * centered).sum(), weights.argmax(1), in[0] > 0};
  };
  return trace(body, {{f32, {"rows", 40}, device}});
}

Function with_constants(Device device) {
  const Tensor table = random_tensor({5, 9}, f32, 1).to(device);
  const Tensor bytes = random_tensor({7}, u8, 2).to(device);
  const auto body = [&](const Tensors& in) -> Tensors {
    return {in[0] * table.flip({0}).t()[2] + bytes[Slice(1, 6)], table[1]};
  };
  return trace(body, {{f64, {"n", 5}, device}});
}

// The arguments' integers lie from -9 to 9.
Function indexed(Device device) {
  const auto body = [](const Tensors& in) -> Tensors {
    const Tensor rows = take(in[0], in[1]);
    return {rows, scatter_add(in[0], in[1], rows), searchsorted(in[0][0], rows)};
  };
  return trace(body, {{f32, {10, 24}, device}, {i32, {"count"}, device}});
}

// A convolution over time, attention, and a product.
Function small_model(Device device) {
  const Tensor filters = random_tensor({48, 10, 3}, f32, 1).to(device);
  const Tensor weight = random_tensor({20, 16}, bf16, 2).to(device);
  const auto body = [&](const Tensors& in) -> Tensors {
    const Tensors parts = split(tanh(conv1d(in[0], filters, {.padding = {1}})).t(), 3, 1);
    return {relu(linear(attention(parts[0], parts[1], parts[2], {.causal = true}), weight))};
  };
  return trace(body, {{f32, {10, "length"}, device}});
}

Function order_statistics(Device device) {
  const auto body = [](const Tensors& in) -> Tensors {
    return {quantile(in[0], {0.1, 0.5}), histogram(in[0], 9).counts, digamma(erfinv(tanh(in[0])))};
  };
  return trace(body, {{f32, {"n"}, device}});
}

Function noisy_ranking(Device device) {
  const auto body = [](const Tensors& in) -> Tensors {
    const Tensor scores = in[0] + rand(in[1], in[0].shape());
    return {cumsum(argsort(scores), 0)};
  };
  return trace(body, {{f32, {"n"}, device}, {u64, {}, device}});
}

// A loss, and its gradients by the input and by a weight that is broadcast over it.
Function backward_pass(Device device) {
  const Loss loss = [](const Tensors& in) { return -log_softmax(in[0] * in[1])[{Slice(), 2}].sum(); };
  const auto body = [&](const Tensors& in) -> Tensors {
    const auto [value, gradients] = value_and_grad(loss, in);
    return {value, gradients[0], gradients[1]};
  };
  return trace(body, {{f32, {"rows", 24}, device}, {f32, {24}, device}});
}

// Its state is small, so the loop is inside one kernel.
Function smoothing(Device device) {
  const auto step = [](const Tensor& level, const Tensor& x) {
    const Tensor next = 0.75 * level + 0.25 * x;
    return std::pair(next, next);
  };
  const auto body = [&](const Tensors& in) -> Tensors {
    const auto [last, levels] = scan(step, in[1], in[0]);
    return {levels, last};
  };
  return trace(body, {{f32, {"length", 8}, device}, {f32, {8}, device}});
}

// A loop of steps, whose buffers swap and whose kernels have scratch memory.
Function recurrent_layer(Device device) {
  const Tensor weight = (random_tensor({96, 96}, f32, 1) / 64).eval().to(device);
  const auto step = [&](const Tensor& hidden, const Tensor& x) {
    const Tensor next = tanh(matmul(hidden, weight) + x);
    return std::pair(next, next.sum(1));
  };
  const auto body = [&](const Tensors& in) -> Tensors {
    const auto [last, sums] = scan(step, in[1], in[0]);
    return {sums, last};
  };
  return trace(body, {{f32, {"length", 96}, device}, {f32, {40, 96}, device}});
}

// A loop and a branch whose conditions the host must read.
Function shrinking(Device device) {
  const auto is_large = [](const Tensor& x) { return abs(x).max() > 0.125; };
  const auto shrink = [](const Tensor& x) {
    return cond(
        abs(x).max() > 1, [](const Tensor& y) { return y.flip(0) / 4; },
        [](const Tensor& y) { return y / 2; }, x);
  };
  return trace([&](const Tensors& in) { return Tensors{while_loop(is_large, shrink, in[0])}; },
               {{f32, {"rows", 300}, device}});
}

}  // namespace

Function layer_norm_of_rows(Device device) {
  return trace(
      [](const Tensors& in) { return Tensors{layer_norm(in[0], in[1], in[2])}; },
      {{f32, {"rows", 768}, device, "x"}, {f32, {768}, device, "weight"}, {f32, {768}, device, "bias"}});
}

Function append_to_cache(Device device) {
  const auto body = [](const Tensors& in) {
    Tensors caches = {in[0], in[1]};
    caches[0].set(Extent("position"), in[2]);
    caches[1].set(Extent("position"), in[3] * 2);
    return caches;
  };
  return trace(body, {{f32, {"length", 1024}, device, "keys"},
                      {f32, {"length", 1024}, device, "values"},
                      {f32, {1024}, device, "key"},
                      {f32, {1024}, device, "value"}});
}

std::vector<Sample> samples() {
  const auto each = [](const char* name, std::initializer_list<int64_t> values) {
    std::vector<Sizes> all;
    for (const int64_t value : values) all.push_back({{name, value}});
    return all;
  };
  const auto image = [](int64_t height, int64_t width) {
    return Sizes{{"height", height}, {"width", width}};
  };
  const auto cache = [](int64_t length, int64_t at) { return Sizes{{"length", length}, {"position", at}}; };
  return {
      {"layer_norm", layer_norm_of_rows, each("rows", {0, 1, 7, 200})},
      {"stencil", padded_stencil, {image(0, 5), image(3, 0), image(1, 1), image(17, 33), image(300, 512)}},
      {"statistics", column_statistics, each("rows", {0, 1, 33, 3500})},
      {"constants", with_constants, each("n", {0, 1, 19})},
      {"indexed", indexed, each("count", {0, 1, 70, 9000})},
      {"model", small_model, each("length", {1, 23, 200})},
      {"ranking", noisy_ranking, each("n", {0, 1, 700})},
      {"quantiles", order_statistics, each("n", {0, 1, 700})},
      {"gradient", backward_pass, each("rows", {0, 1, 70})},
      {"smoothing", smoothing, each("length", {0, 1, 500})},
      {"recurrent", recurrent_layer, each("length", {0, 1, 4, 7})},
      {"shrinking", shrinking, each("rows", {1, 2, 30})},
      {"append", append_to_cache, {cache(1, 0), cache(9, 0), cache(9, 8)}}};
}

Tensors random_arguments(const Function& function, const Sizes& sizes, Elements elements) {
  const ir::Program& program = detail::FunctionAccess::state(function, {"test", Caller()}).program();
  std::vector<int64_t> values;
  for (const std::string& name : function.size_names()) values.push_back(sizes.at(name));
  Tensors arguments;
  const std::vector<ir::NodeId> nodes = program.input_nodes();
  for (size_t input = 0; input < nodes.size(); ++input) {
    if (program.inputs[input].data) continue;
    const ir::Node& node = program.graph[nodes[input]];
    std::vector<int64_t> extents;
    for (const ir::Expr& extent : node.shape) extents.push_back(extent.evaluate(values));
    arguments.push_back(random_tensor(Shape(extents), detail::from_ir(node.dtype), input, elements));
  }
  return arguments;
}

}  // namespace plait::export_test
