// What a GPU's peers leave to tuned libraries: attention and convolution on tensor cores, sorts, scans and
// scatters.
#include "bench/workloads/program.h"

namespace plait::bench {
namespace {

Tensors full_attention(const Tensors& in) { return evaluated({attention(in[0], in[1], in[2])}); }

Tensors attend_causally(const Tensors& in) { return {attention(in[0], in[1], in[2], {.causal = true})}; }

Tensors masked_attention(const Tensors& in) { return evaluated(attend_causally(in)); }

// With as much of the forward pass as the gradients need.
Tensors attention_backward(const Tensors& in) {
  return evaluated(vjp(attend_causally, {in[0], in[1], in[2]}, {in[3]}).second);
}

Tensors convolution(const Tensors& in) { return evaluated({conv2d(in[0], in[1], {.padding = {1}})}); }

Tensors convolution_nhwc(const Tensors& in) {
  const Tensor images = in[0].permute({0, 3, 1, 2}), weight = in[1].permute({0, 3, 1, 2});
  return evaluated({conv2d(images, weight, {.padding = {1}}).permute({0, 2, 3, 1}).contiguous()});
}

Tensors sorted(const Tensors& in) { return evaluated({sort(in[0])}); }

Tensors sorting_order(const Tensors& in) { return evaluated({argsort(in[0])}); }

Tensors likeliest_tokens(const Tensors& in) {
  const auto [logits, tokens] = topk(in[0], 50);
  return evaluated({logits, tokens});
}

Tensors running_sum(const Tensors& in) { return evaluated({cumsum(in[0], 0)}); }

Tensors scattered_sums(const Tensors& in) { return evaluated({scatter_add(in[0], in[1], in[2])}); }

}  // namespace

std::vector<Program> library_programs() {
  const auto program = [](std::string_view name, Tensors (*run)(const Tensors&), Inputs inputs) {
    return Program{.name = name, .run = run, .on_cuda = std::move(inputs)};
  };
  const auto halves = [](const Shape& images, const Shape& weight) {
    return Inputs{{images, bf16}, {weight, bf16}};
  };
  const Input places{Shape{16 * kMega}, i64, kMega};
  return {
      program("attention_bf16", full_attention, alike(3, {8, 16, 2048, 128}, bf16)),
      program("causal_attention_bf16", masked_attention, alike(3, {8, 16, 2048, 64}, bf16)),
      program("attention_backward_bf16", attention_backward, alike(4, {8, 16, 2048, 128}, bf16)),
      program("conv_bf16", convolution, halves({128, 128, 56, 56}, {128, 128, 3, 3})),
      program("conv_nhwc_bf16", convolution_nhwc, halves({128, 56, 56, 128}, {128, 3, 3, 128})),
      program("sort", sorted, alike(1, {16 * kMega})),
      program("argsort", sorting_order, alike(1, {16 * kMega})),
      program("topk", likeliest_tokens, alike(1, {64, 151936})),
      program("cumsum", running_sum, alike(1, {128 * kMega})),
      program("scatter_add", scattered_sums, {{Shape{kMega}}, places, {places.shape}}),
      program("scatter_counts", scattered_sums, {{Shape{kMega}, i32, 100}, places, {places.shape, i32, 100}}),
      // An embedding's gradient.
      program("scatter_rows", scattered_sums,
              {{Shape{50257, 768}}, {Shape{65536}, i64, 50257}, {Shape{65536, 768}}}),
  };
}

}  // namespace plait::bench
