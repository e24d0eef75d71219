// Pools: the maximum or the mean of each window.
#pragma once

#include <plait/tensor.h>

#pragma GCC visibility push(default)
namespace plait {

// The lists are as for a convolution. The padding is at most half of a window.
struct PoolOptions {
  Shape stride = {};  // the window's size, if it is empty
  Shape padding = {0};
  Shape dilation = {1};
  bool ceil_mode = false;         // keeps a last window that starts inside, but runs over the end
  bool count_include_pad = true;  // whether an average counts the padding, as zeros
};

// Over the last axis, or the last two. NaN wins a maximum. An average of integers has the default float.
[[nodiscard]] Tensor max_pool1d(Arg x, const Shape& window, const PoolOptions& options = {});
[[nodiscard]] Tensor max_pool2d(Arg x, const Shape& window, const PoolOptions& options = {});
[[nodiscard]] Tensor avg_pool1d(Arg x, const Shape& window, const PoolOptions& options = {});
[[nodiscard]] Tensor avg_pool2d(Arg x, const Shape& window, const PoolOptions& options = {});

}  // namespace plait
#pragma GCC visibility pop
