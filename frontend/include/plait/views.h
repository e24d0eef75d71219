// Views: other ways to index the same elements. None copies anything. Most are methods of Tensor too.
#pragma once

#include <cstdint>
#include <optional>

#include <plait/tensor.h>

#pragma GCC visibility push(default)
namespace plait {

// The same elements in row-major order. One extent may be -1, which is then inferred.
// Where strides cannot express the result, reshape gives a new row-major value and view throws.
[[nodiscard]] Tensor reshape(Arg x, const Shape& shape);
[[nodiscard]] Tensor view(Arg x, const Shape& shape);
// Reshapes the axes from first to last into one.
[[nodiscard]] Tensor flatten(Arg x, Axis first = 0, Axis last = -1);

// Axis i of the result is axis axes[i] of x.
[[nodiscard]] Tensor permute(Arg x, const Axes& axes);
[[nodiscard]] Tensor transpose(Arg x, Axis first, Axis second);
// Swaps the last two axes.
[[nodiscard]] Tensor t(Arg x);

// `length` elements from `start`, which counts from the end if negative. They must all exist.
[[nodiscard]] Tensor narrow(Arg x, Axis axis, Extent start, Extent length);
// Python's start:stop:step along one axis. Bounds outside the axis are clamped.
[[nodiscard]] Tensor slice(Arg x, Axis axis, std::optional<Extent> start, std::optional<Extent> stop,
                           int64_t step = 1);

// Removes axes of extent 1: all of them, or those listed. With named extents they must be listed.
[[nodiscard]] Tensor squeeze(Arg x);
[[nodiscard]] Tensor squeeze(Arg x, const Axes& axes);
// Inserts an axis of extent 1, at this place in the result.
[[nodiscard]] Tensor unsqueeze(Arg x, Axis axis);

// Repeats x along new leading axes and axes of extent 1. In expand, -1 keeps an extent.
[[nodiscard]] Tensor expand(Arg x, const Shape& shape);
[[nodiscard]] Tensor broadcast_to(Arg x, const Shape& shape);
// The shape that both broadcast to.
Shape broadcast_shapes(const Shape& a, const Shape& b, Caller = Caller::current());

[[nodiscard]] Tensor flip(Arg x, const Axes& axes);

// Windows of `size` elements, `step` apart. `axis` then counts them, and a new last axis runs along each.
[[nodiscard]] Tensor unfold(Arg x, Axis axis, int64_t size, int64_t step);

// Replaces two axes with a last one along their diagonal. A positive offset lies above the main one.
[[nodiscard]] Tensor diagonal(Arg x, int64_t offset = 0, Axis row_axis = -2, Axis column_axis = -1);

// These three are not methods, and nor is diagonal.
// Axis source[i] goes to the place destination[i], and the others keep their order.
[[nodiscard]] Tensor moveaxis(Arg x, const Axes& source, const Axes& destination);
// Inserts axes of extent 1, at these places in the result.
[[nodiscard]] Tensor expand_dims(Arg x, const Axes& axes);
// Each in the shape that they all broadcast to.
[[nodiscard]] Tensors broadcast_tensors(const Tensors& tensors, Caller = Caller::current());

// Not views, unless x is already as asked: a row-major value, and a value of another dtype.
[[nodiscard]] Tensor contiguous(Arg x);
// To f64, a value of the default float is computed again from its recipe, if it still has one.
[[nodiscard]] Tensor astype(Arg x, DType dtype);

}  // namespace plait
#pragma GCC visibility pop
