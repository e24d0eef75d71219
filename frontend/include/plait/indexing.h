// Reading and writing at positions that tensors hold.
//
// Indices may have any integer dtype, and negative ones count from the end. One that is out of range touches
// no memory outside a buffer. It makes each read of a result that depends on its op throw IndexError, and
// it costs an update's target no data: see last_good.
#pragma once

#include <cstdint>

#include <plait/tensor.h>

#pragma GCC visibility push(default)
namespace plait {

// The slices of x at the indices, whose axes take the place of `axis`.
[[nodiscard]] Tensor take(Arg x, const Tensor& indices, Axis axis = 0);
// The indices have the rank of x, and broadcast with it along the other axes.
[[nodiscard]] Tensor take_along_axis(Arg x, const Tensor& indices, Axis axis = -1);
// The adjoint of take: x, with each of the values added to the element that take would read for it. The
// values are broadcast and cast, as by set. No sum depends on the number of threads.
[[nodiscard]] Tensor scatter_add(Arg x, const Tensor& indices, Operand values, Axis axis = 0);
// Likewise, but each element becomes the largest or the smallest of itself and its values. NaN wins.
[[nodiscard]] Tensor scatter_max(Arg x, const Tensor& indices, Operand values, Axis axis = 0);
[[nodiscard]] Tensor scatter_min(Arg x, const Tensor& indices, Operand values, Axis axis = 0);

// An update whose operand comes from a bad index throws, if that can be told without computing anything.
// Where it cannot, the target becomes unreadable, and this gives the last of its values that was known to be
// good. It computes x, and gives x itself if that is readable.
[[nodiscard]] Tensor last_good(Arg x);

// A new last axis, which holds 1 at each index and 0 elsewhere.
[[nodiscard]] Tensor one_hot(Arg indices, Extent classes, DType dtype = i64);

// Where each value would be inserted to keep the last axis of `sorted` ascending, with NaN last: before its
// equals, or after them. If `sorted` has other axes, they broadcast with all but the last of the values'.
enum class Side : uint8_t { left, right };
[[nodiscard]] Tensor searchsorted(Arg sorted, Operand values, Side side = Side::left);

// For each axis, the positions of the elements that are not zero, in row-major order. The shape depends on
// the elements, so it computes x. In a trace it has a named extent, which each call measures.
[[nodiscard]] Tensors nonzero(Arg x);

}  // namespace plait
#pragma GCC visibility pop
