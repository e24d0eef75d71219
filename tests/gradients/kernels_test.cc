// What a backward pass is compiled to.
#include <algorithm>
#include <string>

#include <absl/strings/str_split.h>
#include <gmock/gmock.h>

#include "tests/frontend/costs.h"
#include "tests/gradients/derivatives.h"

namespace plait {
namespace {

// The pending results of the function, and then its gradients for stored cotangents.
Tensors forward_and_backward(const TensorFunction& function, const std::vector<Shape>& shapes) {
  const Tensors at = random_point(shapes, Elements::ordinary, f32);
  auto [results, gradients] = vjp(function, at, {random_tensor(function(at)[0].shape())});
  results.insert(results.end(), gradients.begin(), gradients.end());
  return results;
}

int64_t tiled_kernels(const Tensors& tensors) {
  const std::vector<std::string> pieces = absl::StrSplit(explain(tensors), "register tiles");
  return std::ssize(pieces) - 1;
}

int64_t bytes_of(const Tensors& tensors) {
  int64_t bytes = 0;
  for (const Tensor& x : tensors) bytes += static_cast<int64_t>(x.nbytes());
  return bytes;
}

// A table of all the terms would take dozens of times the memory of the results.
void expect_products(int count, const TensorFunction& function, const std::vector<Shape>& shapes) {
  const Tensors results = forward_and_backward(function, shapes);
  const std::string explanation = explain(results);
  EXPECT_EQ(tiled_kernels(results), count) << explanation;
  EXPECT_LT(cost_of([&] { eval(results); }).bytes_allocated, 8 * bytes_of(results)) << explanation;
}

TEST(BackwardKernels, OfAProductAreProducts) {
  expect_products(3, FUNCTION(matmul(a, b)), {{96, 128}, {128, 80}});
  expect_products(3, FUNCTION(linear(a, b, c)), {{4, 48, 128}, {80, 128}, {80}});
  expect_products(3, FUNCTION(matmul(a, b)), {{2, 1, 96, 64}, {3, 64, 80}});
  expect_products(3, FUNCTION(einsum("bhqd,bkhd->bhqk", {a, b})), {{2, 3, 64, 64}, {2, 80, 3, 64}});
}

TEST(BackwardKernels, OfAConvolutionAreProducts) {
  expect_products(3, FUNCTION(conv2d(a, b, {.padding = {1}})), {{4, 32, 16, 16}, {48, 32, 3, 3}});
  // The gradient of the input is a product for each phase of the stride.
  expect_products(4, FUNCTION(conv1d(a, b, {.stride = {2}, .groups = 2})), {{4, 64, 200}, {96, 32, 3}});
}

TEST(BackwardKernels, OfLayerNormAreAtMostThreeWithTheForwardPass) {
  for (const Shape& shape : {Shape{2048, 768}, Shape{8, 256, 768}, Shape{8, 32}}) {
    const Tensors results =
        forward_and_backward(FUNCTION(layer_norm(a, b, c)), {shape, {shape[-1]}, {shape[-1]}});
    const std::string explanation = explain(results);
    const Counters cost = cost_of([&] { eval(results); });
    EXPECT_LE(cost.kernels_launched, 3) << explanation;
    EXPECT_LT(cost.bytes_allocated, bytes_of(results) * 9 / 8 + 1024) << explanation;
  }
}

TEST(BackwardKernels, OfActivationsStoreNothingButTheResults) {
  const Tensors results = forward_and_backward(FUNCTION(gelu(a) * sigmoid(tanh(a) + 1)), {{64, 1024}});
  const Counters cost = cost_of([&] { eval(results); });
  EXPECT_EQ(cost.kernels_launched, 1);
  EXPECT_EQ(cost.bytes_allocated, bytes_of(results));
}

}  // namespace
}  // namespace plait
