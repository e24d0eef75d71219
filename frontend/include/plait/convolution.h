// Convolutions. Their dtypes promote, and their sums round, as those of a matrix product do.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <utility>

#include <plait/tensor.h>

#pragma GCC visibility push(default)
namespace plait {

// `valid` is no padding. `same` is as much as gives ceil(length / stride) results, or length * stride of a
// transposed convolution. If that is odd, the end gets the larger half.
enum class AutoPad : uint8_t { valid, same };

// The zeros on both sides of each spatial axis: anything that gives a Shape, or an AutoPad.
struct ConvPadding {
  ConvPadding() = default;
  ConvPadding(std::initializer_list<Extent> each) : amounts(each) {}
  template <std::convertible_to<Shape> Amounts>
  ConvPadding(Amounts each) : amounts(std::move(each)) {}
  ConvPadding(AutoPad rule) : is_same(rule == AutoPad::same) {}

  Shape amounts = {0};
  bool is_same = false;
};

// Each list has an entry for each spatial axis, or one for all of them.
struct ConvOptions {
  Shape stride = {1};
  ConvPadding padding = {};
  Shape dilation = {1};
  int64_t groups = 1;
  std::optional<Tensor> bias = none;  // [out]
};

// As in PyTorch, the kernel is not flipped, and x may lack its batch axis.
// x[batch, in, length] with weight[out, in / groups, length].
[[nodiscard]] Tensor conv1d(Arg x, const Tensor& weight, const ConvOptions& options = {});
// x[batch, in, height, width] with weight[out, in / groups, height, width].
[[nodiscard]] Tensor conv2d(Arg x, const Tensor& weight, const ConvOptions& options = {});
// x[batch, in, depth, height, width] with weight[out, in / groups, depth, height, width].
[[nodiscard]] Tensor conv3d(Arg x, const Tensor& weight, const ConvOptions& options = {});

// An axis of the result has (length - 1) * stride + (kernel - 1) * dilation + 1 - 2 * padding +
// output_padding elements.
struct ConvTransposeOptions {
  Shape stride = {1};
  ConvPadding padding = {};
  Shape output_padding = {0};  // less than the stride or the dilation
  Shape dilation = {1};
  int64_t groups = 1;
  std::optional<Tensor> bias = none;  // [out]
};

// The adjoint of the convolution with the same weight and options: each element of x adds its multiple of the
// kernel to the result. x[batch, in, ...], which may lack its batch axis, with weight[in, out / groups, ...].
[[nodiscard]] Tensor conv_transpose1d(Arg x, const Tensor& weight, const ConvTransposeOptions& options = {});
[[nodiscard]] Tensor conv_transpose2d(Arg x, const Tensor& weight, const ConvTransposeOptions& options = {});
[[nodiscard]] Tensor conv_transpose3d(Arg x, const Tensor& weight, const ConvTransposeOptions& options = {});

}  // namespace plait
#pragma GCC visibility pop
