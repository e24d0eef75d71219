// Joining, splitting, padding and repeating. Like views, these fuse into whatever reads them.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <utility>
#include <vector>

#include <plait/tensor.h>

#pragma GCC visibility push(default)
namespace plait {

// Joins along an existing axis, or along a new one. The dtypes promote.
[[nodiscard]] Tensor concat(const Tensors& parts, Axis axis = 0, Caller = Caller::current());
[[nodiscard]] Tensor stack(const Tensors& parts, Axis axis = 0, Caller = Caller::current());

// Views: one for each position along the axis, a number of equal parts, or parts of the given lengths.
[[nodiscard]] Tensors unstack(Arg x, Axis axis = 0);
[[nodiscard]] Tensors split(Arg x, int64_t parts, Axis axis = 0);
[[nodiscard]] Tensors split(Arg x, const std::vector<int64_t>& lengths, Axis axis = 0);
[[nodiscard]] inline Tensors split(Arg x, std::initializer_list<int64_t> lengths, Axis axis = 0) {
  return split(x, std::vector<int64_t>(lengths), axis);
}

// {before, after} for every axis, in order.
using Padding = std::vector<std::pair<Extent, Extent>>;
// Two more on each side of "abc" give "aa|abc|cc", "cb|abc|ba", "bc|abc|ab" and "ba|abc|cb".
enum class PadMode : uint8_t { edge, reflect, wrap, symmetric };
// The value is a number or a tensor of rank 0. The result has the dtype of x.
[[nodiscard]] Tensor pad(Arg x, const Padding& padding, Operand value = 0);
[[nodiscard]] Tensor pad(Arg x, const Padding& padding, PadMode mode);
// The same amount on both sides of every axis. `fill` is a value or a PadMode.
template <detail::Length Amount, class Fill = int>
[[nodiscard]] Tensor pad(Arg x, Amount amount, const Fill& fill = 0) {
  return pad(x, Padding(x.tensor().ndim(), {amount, amount}), fill);
}

// Moves elements to higher positions, wrapping round at the end. With no axis, in row-major order.
[[nodiscard]] Tensor roll(Arg x, int64_t shift);
[[nodiscard]] Tensor roll(Arg x, int64_t shift, Axis axis);
// A shift for each of the axes, or one for all of them. An axis may come twice.
[[nodiscard]] Tensor roll(Arg x, const std::vector<int64_t>& shifts, const Axes& axes);

// Each element `count` times in a row. With no axis, x is flattened first.
[[nodiscard]] Tensor repeat(Arg x, Extent count);
[[nodiscard]] Tensor repeat(Arg x, Extent count, Axis axis);
// With an integer count for each position along the axis, or one for all. The shape depends on the counts, so
// it computes them, unless they are traced.
[[nodiscard]] Tensor repeat(Arg x, const Tensor& counts, Axis axis);
// The whole of x, counts[i] times along axis i. The shorter of the two shapes gets leading ones.
[[nodiscard]] Tensor tile(Arg x, const Shape& counts);

// In the last two axes, zeroes what lies above (tril) or below (triu) a diagonal. A positive offset lies
// above the main one.
[[nodiscard]] Tensor tril(Arg x, int64_t offset = 0);
[[nodiscard]] Tensor triu(Arg x, int64_t offset = 0);

// Broadcasts each vector along an axis of its own, as a view. With xy the first two axes are swapped.
enum class Indexing : uint8_t { xy, ij };
[[nodiscard]] Tensors meshgrid(const Tensors& vectors, Indexing indexing = Indexing::xy,
                               Caller = Caller::current());

}  // namespace plait
#pragma GCC visibility pop
