"""Views, their inverses, and the other ops that only move elements."""

import math
from collections.abc import Sequence
from typing import Any

from torch.fx.experimental.symbolic_shapes import statically_known_true

import plait as pl
from plait._torch.recorder import Op
from plait._torch.sizes import fitted, fitted_to_broadcast, is_same
from plait._torch.table import UnsupportedError, lowers
from plait._torch.tensors import cast, fills_storage, inverse, memory_order

Tensor = pl.Tensor
BOOL = pl.DType.bool


def along(x: Tensor, axis: int, index: Any) -> tuple[Any, ...]:
    return (slice(None),) * (axis % x.ndim) + (index,)


def with_length(shape: Sequence[int], axis: int, length: int) -> list[int]:
    changed = list(shape)
    changed[axis] = length
    return changed


def updated(x: Tensor, index: Any, values: Any) -> Tensor:
    result = x.copy()
    result[index] = cast(values, x.dtype)
    return result


@lowers("view.default", "_unsafe_view", "_reshape_alias", "reshape.default", "_reshape_copy")
@lowers("unsqueeze", "prims::squeeze", "prims::collapse_view", "prims::split_dim")
def reshape(op: Op, x: Tensor, *shape: Any) -> Tensor:
    return x.reshape(op.shape)


@lowers("squeeze")
def squeeze(op: Op, x: Tensor, axes: int | Sequence[int] | None = None) -> Tensor:
    """PyTorch's graph keeps an axis whose length is symbolic, which is right unless that is 1."""
    axes = range(x.ndim) if axes is None else [axes] if isinstance(axes, int) else axes
    for axis in axes if x.ndim else ():
        if not isinstance(op.argument_example(0).shape[axis], int):
            length = x.shape[axis]
            message = f"the graph keeps axis {axis}, which squeeze would remove at this size"
            pl.require_at_least(pl.max_extent(length - 1, 1 - length), 1, message)
    return x.reshape(op.shape)


@lowers("view.dtype")
def reinterpret(op: Op, x: Tensor, dtype: Any) -> Tensor:
    if op.argument_example(0).itemsize != op.example.itemsize:
        raise UnsupportedError("plait views bits only as a dtype of the same size")
    if x.dtype is op.dtype:
        return x
    x = cast(x, pl.DType.uint8) if x.dtype is BOOL else x
    return x if op.dtype is BOOL else pl.bitcast(x, op.dtype)


@lowers("view_as_real")
def view_as_real(op: Op, x: Tensor) -> Tensor:
    return pl.stack([x.real, x.imag], -1)


@lowers("view_as_complex")
def view_as_complex(op: Op, x: Tensor) -> Tensor:
    return pl.make_complex(x[..., 0], x[..., 1])


@lowers("permute")
def permute(op: Op, x: Tensor, axes: Sequence[int]) -> Tensor:
    return pl.permute_dims(x, list(axes))


@lowers("transpose.int", "t")
def transpose(op: Op, x: Tensor, first: int = 0, second: int = -1) -> Tensor:
    return x.swapaxes(first, second) if x.ndim > 1 else x


@lowers("expand")
def expand(op: Op, x: Tensor, shape: Any, implicit: bool = False) -> Tensor:
    x = fitted_to_broadcast(x, op.shape)
    return x if is_same(x.shape, op.shape) else pl.broadcast_to(x, op.shape)


@lowers("prims::broadcast_in_dim")
def broadcast_in_dim(op: Op, x: Tensor, shape: Any, axes: Sequence[int]) -> Tensor:
    return expand(op, pl.expand_dims(x, [axis for axis in range(len(shape)) if axis not in axes]), shape)


def position(op: Op, argument: int, index: Any, length: int) -> int:
    return index + length if op.is_negative(argument, index) else index


@lowers("select.int")
def select(op: Op, x: Tensor, axis: int, index: Any) -> Tensor:
    if isinstance(index, Tensor):
        return pl.take(x, index, axis)
    return x.narrow(axis, position(op, 2, index, x.shape[axis]), 1).squeeze(axis)


@lowers("select_scatter")
def select_scatter(op: Op, x: Tensor, values: Tensor, axis: int, index: Any) -> Tensor:
    index = index if isinstance(index, Tensor) else position(op, 3, index, x.shape[axis])
    return updated(x, along(x, axis, index), values)


def slice_bound(op: Op, argument: int, start: Any, length: int) -> Any:
    """It may lie past the end."""
    if isinstance(start, Tensor):
        return pl.as_extents(pl.maximum(pl.where(start < 0, start + length, start), 0).reshape(1))[0]
    if start is None or isinstance(start, int) and start >= 0:
        return start or 0
    return pl.max_extent(position(op, argument, start, length), 0)


def strided(x: Tensor, axis: int, start: Any, count: int, step: int) -> Tensor:
    if step == 1:
        return x if is_same((start, count), (0, x.shape[axis])) else x.narrow(axis, start, count)
    return x.narrow(axis, start, x.shape[axis] - start)[along(x, axis, slice(None, None, step))].narrow(
        axis, 0, count
    )


@lowers("slice.Tensor")
def sliced(op: Op, x: Tensor, axis: int, start: Any, end: Any, step: int) -> Tensor:
    length = x.shape[axis]
    first = slice_bound(op, 2, start, length)
    if not op.has_shape():
        return x[along(x, axis, slice(first, None if end is None else slice_bound(op, 3, end, length), step))]
    # A slice whose length is a formula may be empty, and may then start past the end.
    is_inside = statically_known_true(op.example.shape[axis] > 0)
    return strided(x, axis, first if is_inside else pl.min_extent(first, length), op.shape[axis], step)


@lowers("slice_scatter")
def slice_scatter(op: Op, x: Tensor, values: Tensor, axis: int, start: Any, end: Any, step: int) -> Tensor:
    if is_same(values.shape[axis], 0):
        return x
    first = pl.min_extent(slice_bound(op, 3, start, x.shape[axis]), x.shape[axis])
    result = x.copy()
    target = strided(result, axis, first, values.shape[axis], step)
    target[...] = fitted(cast(values, x.dtype), target.shape)
    return result


@lowers("slice_backward")
def slice_backward(
    op: Op, gradient: Tensor, shape: Any, axis: int, start: Any, end: Any, step: int
) -> Tensor:
    return slice_scatter(op, pl.zeros(op.shape, op.dtype), gradient, axis, start, end, step)


@lowers("split_with_sizes", "split.Tensor", "unsafe_split.Tensor", "unsafe_split_with_sizes")
def split(op: Op, x: Tensor, lengths: Any, axis: int) -> list[Tensor]:
    parts, start = [], 0
    for result in range(len(op.examples)):
        parts.append(x.narrow(axis, start, op.shape_of(result)[axis]))
        start += parts[-1].shape[axis]
    return parts


@lowers("unbind.int")
def unbind(op: Op, x: Tensor, axis: int) -> list[Tensor]:
    return [x.narrow(axis, each, 1).squeeze(axis) for each in range(len(op.examples))]


@lowers("diagonal.default")
def diagonal(op: Op, x: Tensor, offset: int, first: int, second: int) -> Tensor:
    return x.diagonal(offset, first, second)


@lowers("diagonal_scatter")
def diagonal_scatter(op: Op, x: Tensor, values: Tensor, offset: int, first: int, second: int) -> Tensor:
    steps = pl.arange(values.shape[-1])
    index = (..., steps + max(-offset, 0), steps + max(offset, 0))
    moved = updated(pl.moveaxis(x, (first, second), (-2, -1)), index, values)
    return pl.moveaxis(moved, (-2, -1), (first, second))


@lowers("unfold")
def unfold(op: Op, x: Tensor, axis: int, size: int, step: int) -> Tensor:
    return x.unfold(axis, size, step) if x.ndim else x.reshape(1)


@lowers("unfold_backward")
def unfold_backward(op: Op, gradient: Tensor, shape: Any, axis: int, size: int, step: int) -> Tensor:
    return op.transposed(lambda x: unfold(op, x, axis, size, step), gradient)


def memory_of(op: Op) -> tuple[Tensor, Any]:
    """The storage of the first argument as a vector, and the example of the tensor that fills it."""
    base, example = op.base()
    if not fills_storage(example):
        raise UnsupportedError("it reads memory that only PyTorch has")
    return pl.permute_dims(base, memory_order(example)).reshape(-1), example


def addresses(op: Op, shape: Sequence[int], strides: Sequence[int], offset: int | None) -> Tensor:
    if offset is None:
        offset = op.recorder.sizes.extent(op.argument_example(0).storage_offset())
    total = pl.full((), offset, pl.DType.int64)
    for length, stride in zip(shape, strides, strict=True):
        total = total[..., None] + pl.arange(length) * stride
    return total


@lowers("as_strided")
def as_strided(op: Op, x: Tensor, shape: Any, strides: Any, offset: int | None) -> Tensor:
    memory, base = memory_of(op)
    if base.dtype != op.example.dtype or base.is_conj() != op.example.is_conj():
        raise UnsupportedError("it reads memory as another dtype")
    if fills_storage(op.example):
        return from_memory(op, memory)
    return pl.take(memory, addresses(op, shape, strides, offset))


def from_memory(op: Op, memory: Tensor) -> Tensor:
    """The result, if its elements fill that vector."""
    order = memory_order(op.example)
    return pl.permute_dims(memory.reshape([op.shape[axis] for axis in order]), inverse(order))


@lowers("as_strided_scatter")
def as_strided_scatter(
    op: Op, x: Tensor, values: Tensor, shape: Any, strides: Any, offset: int | None
) -> Tensor:
    memory, base = memory_of(op)
    if base.dtype != op.example.dtype or not fills_storage(op.argument_example(0)):
        raise UnsupportedError("it writes memory around its operand")
    return from_memory(op, updated(memory, addresses(op, shape, strides, offset), values))


@lowers("resize")
def resize(op: Op, x: Tensor, shape: Any) -> Tensor:
    """It keeps the first elements in memory. PyTorch leaves any new ones undefined."""
    if not fills_storage(op.argument_example(0)):
        raise UnsupportedError("it reads memory that only PyTorch has")
    memory, count = pl.permute_dims(x, memory_order(op.argument_example(0))).reshape(-1), math.prod(op.shape)
    return from_memory(
        op, pl.pad(memory, [(0, pl.max_extent(count - memory.shape[0], 0))]).narrow(0, 0, count)
    )


@lowers("cat.default")
def concatenate(op: Op, tensors: Sequence[Tensor], axis: int) -> Tensor:
    """An empty vector may stand among tensors of any rank."""
    parts = [cast(each, op.dtype) for each in tensors if not is_same(each.shape, (0,))]
    return pl.concat([fitted(x, with_length(op.shape, axis, x.shape[axis])) for x in parts], axis)


@lowers("flip")
def flip(op: Op, x: Tensor, axes: Sequence[int]) -> Tensor:
    return pl.flip(x, list(axes)) if x.ndim else x


@lowers("repeat")
def repeat(op: Op, x: Tensor, counts: Sequence[int]) -> Tensor:
    return pl.tile(x, list(counts))


@lowers("tril")
def lower_triangle(op: Op, x: Tensor, offset: Any) -> Tensor:
    return pl.where(diagonals_of(x) <= offset, x, cast(0, x.dtype))


@lowers("triu")
def upper_triangle(op: Op, x: Tensor, offset: Any) -> Tensor:
    return pl.where(diagonals_of(x) >= offset, x, cast(0, x.dtype))


def diagonals_of(x: Tensor) -> Tensor:
    return pl.arange(x.shape[-1]) - pl.arange(x.shape[-2])[:, None]


def padded(x: Tensor, amounts: Sequence[int], mode: str, value: Tensor | None = None) -> Tensor:
    """PyTorch lists the amounts from the last axis to the first, and a negative one cuts elements off."""
    pairs = [(0, 0)] * (x.ndim - len(amounts) // 2) + list(zip(amounts[-2::-2], amounts[::-2], strict=True))
    lengths = [length + before + after for length, (before, after) in zip(x.shape, pairs, strict=True)]
    if x.ndim:
        x = pl.pad(x, [(pl.max_extent(a, 0), pl.max_extent(b, 0)) for a, b in pairs], mode, value=value)
    for axis, (before, _) in enumerate(pairs):
        x = strided(x, axis, pl.max_extent(-before, 0), lengths[axis], 1)
    return x


@lowers("constant_pad_nd")
def pad_with_constant(op: Op, x: Tensor, amounts: Sequence[int], value: Any) -> Tensor:
    return padded(x, amounts, "constant", cast(value, x.dtype))


def enter_padding(name: str, mode: str) -> None:
    @lowers(*(f"{name}_pad{rank}d" for rank in "123"))
    def pad(op: Op, x: Tensor, amounts: Sequence[int]) -> Tensor:
        return padded(x, amounts, mode)

    @lowers(*(f"{name}_pad{rank}d_backward" for rank in "123"))
    def pad_backward(op: Op, gradient: Tensor, x: Tensor, amounts: Sequence[int]) -> Tensor:
        return op.transposed(lambda x: padded(x, amounts, mode), gradient)


enter_padding("reflection", "reflect")
enter_padding("replication", "edge")
