// Matrix products. Operands may have any strides, and their dtypes
// promote. Half types accumulate in f32 and round once, at the end; integers wrap.
#pragma once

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

}  // namespace plait
#pragma GCC visibility pop
