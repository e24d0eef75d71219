// Pools: the maximum or the mean of each window, over the last one, two or three axes.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>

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
  std::optional<int64_t> divisor_override = none;  // what an average divides by, in place of its count
};

// NaN wins a maximum. An average of integers has the default float.
[[nodiscard]] Tensor max_pool1d(Arg x, const Shape& window, const PoolOptions& options = {});
[[nodiscard]] Tensor max_pool2d(Arg x, const Shape& window, const PoolOptions& options = {});
[[nodiscard]] Tensor max_pool3d(Arg x, const Shape& window, const PoolOptions& options = {});
[[nodiscard]] Tensor avg_pool1d(Arg x, const Shape& window, const PoolOptions& options = {});
[[nodiscard]] Tensor avg_pool2d(Arg x, const Shape& window, const PoolOptions& options = {});
[[nodiscard]] Tensor avg_pool3d(Arg x, const Shape& window, const PoolOptions& options = {});

// These choose their windows to give the extents in `size`, which has one for each axis or one for all. From
// n elements to m, window i runs from floor(i * n / m) up to ceil((i + 1) * n / m).
[[nodiscard]] Tensor adaptive_max_pool1d(Arg x, const Shape& size);
[[nodiscard]] Tensor adaptive_max_pool2d(Arg x, const Shape& size);
[[nodiscard]] Tensor adaptive_max_pool3d(Arg x, const Shape& size);
[[nodiscard]] Tensor adaptive_avg_pool1d(Arg x, const Shape& size);
[[nodiscard]] Tensor adaptive_avg_pool2d(Arg x, const Shape& size);
[[nodiscard]] Tensor adaptive_avg_pool3d(Arg x, const Shape& size);

// The maxima, and as i64 the row-major position of each among the pooled axes of x: that of the window's last
// NaN, or else of its first largest element. A max pool's gradient goes to the same element.
[[nodiscard]] std::pair<Tensor, Tensor> max_pool1d_with_indices(Arg x, const Shape& window,
                                                                const PoolOptions& options = {});
[[nodiscard]] std::pair<Tensor, Tensor> max_pool2d_with_indices(Arg x, const Shape& window,
                                                                const PoolOptions& options = {});
[[nodiscard]] std::pair<Tensor, Tensor> max_pool3d_with_indices(Arg x, const Shape& window,
                                                                const PoolOptions& options = {});
[[nodiscard]] std::pair<Tensor, Tensor> adaptive_max_pool1d_with_indices(Arg x, const Shape& size);
[[nodiscard]] std::pair<Tensor, Tensor> adaptive_max_pool2d_with_indices(Arg x, const Shape& size);
[[nodiscard]] std::pair<Tensor, Tensor> adaptive_max_pool3d_with_indices(Arg x, const Shape& size);

struct UnpoolOptions {
  Shape stride = {};  // the window's size, if it is empty
  Shape padding = {0};
  // The result's last extents, or its whole shape. If it is empty, they are the least that pool to those of
  // x.
  Shape output_size = {};
};

// Zeros, with each element of x at its index. The indices have the shape of x, and are checked as those of
// take are. Of several elements with one index, the last wins.
[[nodiscard]] Tensor max_unpool1d(Arg x, const Tensor& indices, const Shape& window,
                                  const UnpoolOptions& options = {});
[[nodiscard]] Tensor max_unpool2d(Arg x, const Tensor& indices, const Shape& window,
                                  const UnpoolOptions& options = {});
[[nodiscard]] Tensor max_unpool3d(Arg x, const Tensor& indices, const Shape& window,
                                  const UnpoolOptions& options = {});

}  // namespace plait
#pragma GCC visibility pop
