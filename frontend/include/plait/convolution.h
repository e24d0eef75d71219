// Convolutions. Their dtypes promote, and their sums round, as those of a matrix product do.
#pragma once

#include <cstdint>
#include <optional>

#include <plait/tensor.h>

#pragma GCC visibility push(default)
namespace plait {

// Each list has an entry for each spatial axis, or one for all of them. The padding is of zeros, on both
// sides.
struct ConvOptions {
  Shape stride = {1, 1};
  Shape padding = {0, 0};
  Shape dilation = {1, 1};
  int64_t groups = 1;
  std::optional<Tensor> bias = none;  // [out]
};

// As in PyTorch, the kernel is not flipped, and x may lack its batch axis.
// x[batch, in, length] with weight[out, in / groups, length].
[[nodiscard]] Tensor conv1d(Arg x, const Tensor& weight, const ConvOptions& options = {});
// x[batch, in, height, width] with weight[out, in / groups, height, width].
[[nodiscard]] Tensor conv2d(Arg x, const Tensor& weight, const ConvOptions& options = {});

}  // namespace plait
#pragma GCC visibility pop
