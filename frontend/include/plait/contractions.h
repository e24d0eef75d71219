// Matrix products, convolutions, pooling and attention. Operands may have any strides, and their dtypes
// promote. Half types accumulate in f32 and round once, at the end; integers wrap.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include <plait/tensor.h>

#pragma GCC visibility push(default)
namespace plait {

// Over the last two axes; the others broadcast. A vector counts as a row on the left and as a column on the
// right, and leaves no axis behind.
[[nodiscard]] Tensor matmul(Arg a, const Tensor& b);

// x[..., in] times the transpose of weight[out, in], plus a bias that broadcasts to [..., out].
[[nodiscard]] Tensor linear(Arg x, const Tensor& weight, const std::optional<Tensor>& bias = none);

// The sum of products over pairs of axes, which do not broadcast: the last `count` of a with the first of b,
// or those listed. The result has the other axes of a, and then those of b.
[[nodiscard]] Tensor tensordot(Arg a, const Tensor& b, int count = 2);
[[nodiscard]] Tensor tensordot(Arg a, const Tensor& b, const Axes& of_a, const Axes& of_b);

// The sum of products along one axis of each, which does not broadcast. The others do.
[[nodiscard]] Tensor vecdot(Arg a, const Tensor& b, Axis axis = -1);

// NumPy's notation, such as "bij,bjk->bik", "ii" or "...i,...i". Three or more operands are contracted in
// pairs, the cheapest first.
[[nodiscard]] Tensor einsum(std::string_view equation, const Tensors& operands, Caller = Caller::current());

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

struct AttentionOptions {
  bool causal = false;  // aligned at the end: the last query sees every key
  // It broadcasts to [..., heads, queries, keys]. A boolean is true where a query may see a key, and a float
  // is added to the scores.
  std::optional<Tensor> mask = none;
  std::optional<double> scale = none;  // by default, 1 / sqrt(depth)
};

// softmax(scale * q kᵀ) v, in one kernel that never stores the scores. The shapes are q[..., heads, queries,
// depth], k[..., key heads, keys, depth] and v[..., key heads, keys, width]. With fewer key heads, each
// serves a run of adjacent heads. A query that sees no key gives zeros.
[[nodiscard]] Tensor attention(Arg q, const Tensor& k, const Tensor& v, const AttentionOptions& options = {});

}  // namespace plait
#pragma GCC visibility pop
