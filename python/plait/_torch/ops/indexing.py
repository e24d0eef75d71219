"""Gathers and scatters."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import plait as pl
from plait._torch.ops.views import along, updated
from plait._torch.recorder import Op
from plait._torch.sizes import fitted, is_same
from plait._torch.table import UnsupportedError, lowers
from plait._torch.tensors import cast, is_inexact, is_integer, widened

Tensor = pl.Tensor
BOOL, I64 = pl.DType.bool, pl.DType.int64


def from_start(indices: Tensor, length: int) -> Tensor:
    """Most of PyTorch's ops refuse a negative index, which plait would count from the end."""
    indices = cast(indices, I64)
    return pl.where(indices < 0, indices - length, indices)


def at_least_1d(x: Tensor) -> Tensor:
    return x if x.ndim else x.reshape(1)


def positions_in(x: Tensor) -> Tensor:
    return pl.arange(math.prod(x.shape)).reshape(x.shape)


def leading(x: Tensor, shape: Sequence[int], skipped: int | None = None) -> Tensor:
    """The first elements along each axis but the skipped one."""
    for axis, length in enumerate(shape):
        if axis != skipped and not is_same(length, x.shape[axis]):
            x = x.narrow(axis, 0, length)
    return x


def gathered(x: Tensor, axis: int, indices: Tensor) -> Tensor:
    x, indices = at_least_1d(x), at_least_1d(indices)
    return pl.take_along_axis(
        leading(x, indices.shape, axis % x.ndim), from_start(indices, x.shape[axis]), axis
    )


@lowers("gather.default")
def gather(op: Op, x: Tensor, axis: int, indices: Tensor, sparse_grad: bool = False) -> Tensor:
    return gathered(x, axis, indices).reshape(op.shape)


@lowers("index_select.default")
def index_select(op: Op, x: Tensor, axis: int, indices: Tensor) -> Tensor:
    x = at_least_1d(x)
    return pl.take(x, from_start(at_least_1d(indices), x.shape[axis]), axis).reshape(op.shape)


@lowers("embedding")
def embedding(op: Op, table: Tensor, indices: Tensor, padding: int = -1, *for_gradient: Any) -> Tensor:
    rows = pl.take(table, from_start(indices, table.shape[0]), 0)
    return (
        rows
        if is_same(padding, -1)
        else pl.where((indices == padding)[..., None], pl.stop_gradient(rows), rows)
    )


@lowers("embedding_dense_backward")
def embedding_backward(
    op: Op, gradient: Tensor, indices: Tensor, rows: int, padding: int, by_frequency: bool
) -> Tensor:
    gradient = fitted(gradient, (*indices.shape, op.shape[1]))
    if by_frequency:
        counts = pl.scatter_add(pl.zeros(rows, I64), indices, 1)
        gradient = gradient / cast(counts[indices], gradient.dtype)[..., None]
    if not is_same(padding, -1):
        gradient = pl.where((indices == padding)[..., None], 0, gradient)
    return pl.scatter_add(pl.zeros(op.shape, op.dtype), indices, gradient)


def key_of(indices: Sequence[Tensor | None]) -> tuple[Any, ...]:
    """A tensor of bytes is a mask, as one of booleans is."""
    return tuple(slice(None) if x is None else x != 0 if x.dtype is pl.DType.uint8 else x for x in indices)


@lowers("index.Tensor", "_unsafe_index.Tensor")
def index(op: Op, x: Tensor, indices: Sequence[Tensor | None]) -> Tensor:
    return x[key_of(indices)]


def added(x: Tensor, indices: Tensor, values: Tensor, axis: int = 0) -> Tensor:
    combine = pl.scatter_max if x.dtype is BOOL else pl.scatter_add
    return combine(x, indices, cast(values, x.dtype), axis=axis)


@lowers("index_put", "_unsafe_index_put")
def index_put(
    op: Op, x: Tensor, indices: Sequence[Tensor | None], values: Tensor, accumulate: bool
) -> Tensor:
    key = key_of(indices)
    if not accumulate:
        return updated(x, key, values.reshape(()) if is_same(math.prod(values.shape), 1) else values)
    axes = [axis for axis, each in enumerate(key) if isinstance(each, Tensor)]
    if len(axes) == 1 and key[axes[0]].dtype is not BOOL:
        return added(x, key[axes[0]], values, axes[0])
    return added(x.reshape(-1), positions_in(x)[key], values).reshape(x.shape)


@lowers("index_add.default")
def index_add(op: Op, x: Tensor, axis: int, indices: Tensor, values: Tensor, alpha: Any = 1) -> Tensor:
    x, values = at_least_1d(x), at_least_1d(values)
    values = values if isinstance(alpha, int) and alpha == 1 else values * cast(alpha, values.dtype)
    return added(x, from_start(at_least_1d(indices), x.shape[axis]), values, axis).reshape(op.shape)


@lowers("index_copy.default")
def index_copy(op: Op, x: Tensor, axis: int, indices: Tensor, values: Tensor) -> Tensor:
    x = at_least_1d(x)
    return updated(x, along(x, axis, from_start(at_least_1d(indices), x.shape[axis])), values).reshape(
        op.shape
    )


def multiplied(x: Tensor, positions: Tensor, values: Tensor) -> Tensor:
    positions, values = positions.reshape(-1), values.reshape(-1)

    def step(i: Tensor, product: Tensor) -> Tensor:
        product[positions[i]] = product[positions[i]] * values[i]
        return product

    return pl.fori_loop(0, positions.shape[0], step, x)


COMBINERS: dict[str, Callable[..., Tensor]] = {
    "prod": multiplied,
    "multiply": multiplied,
    "amax": pl.scatter_max,
    "amin": pl.scatter_min,
}


def identity_of(reduction: str, dtype: pl.DType) -> Any:
    if reduction in ("amax", "amin") and is_integer(dtype):
        return pl.iinfo(dtype).min if reduction == "amax" else pl.iinfo(dtype).max
    if dtype is BOOL:
        return reduction in ("prod", "amin")
    return {"prod": 1, "amax": -math.inf, "amin": math.inf}.get(reduction, 0)


def scattered(
    x: Tensor, positions: Tensor, values: Tensor, reduction: str | None, include_self: bool = True
) -> Tensor:
    """Puts each value at its row-major position in x, or combines it with what is there."""
    flat = x.reshape(-1)
    if reduction is None:
        return updated(flat, positions, values).reshape(x.shape)
    if not include_self:
        flat = updated(flat, positions, identity_of(reduction, x.dtype))
    flat = COMBINERS.get(reduction, added)(flat, positions, pl.broadcast_to(values, positions.shape))
    if reduction == "mean":
        counts = pl.scatter_add(pl.full(flat.shape, int(include_self), I64), positions, 1)
        counts = cast(pl.maximum(counts, 1), widened(x.dtype))
        flat = flat / counts if is_inexact(x.dtype) else flat // counts
    return flat.reshape(x.shape)


@lowers("scatter.src", "scatter.value", "scatter.reduce", "scatter.value_reduce", "scatter_reduce.two")
def scatter(
    op: Op,
    x: Tensor,
    axis: int,
    indices: Tensor,
    values: Any,
    reduce: str | None = None,
    include_self: bool = True,
) -> Tensor:
    if is_same(math.prod(indices.shape), 0):
        return x
    positions, values = gathered(positions_in(x), axis, indices), cast(values, x.dtype)
    return scattered(
        x, positions, leading(values, positions.shape) if values.ndim else values, reduce, include_self
    )


@lowers("scatter_add.default")
def scatter_add(op: Op, x: Tensor, axis: int, indices: Tensor, values: Tensor) -> Tensor:
    return scatter(op, x, axis, indices, values, "sum")


@lowers("index_reduce")
def index_reduce(
    op: Op, x: Tensor, axis: int, indices: Tensor, values: Tensor, reduce: str, include_self: bool = True
) -> Tensor:
    positions = at_least_1d(positions_in(x))
    positions = pl.take(positions, from_start(at_least_1d(indices), positions.shape[axis]), axis)
    return scattered(x, positions, values, reduce, include_self)


@lowers("masked_scatter")
def masked_scatter(op: Op, x: Tensor, mask: Tensor, values: Tensor) -> Tensor:
    x, mask = pl.broadcast_to(x, op.shape), pl.broadcast_to(mask, op.shape)
    # The value in front is for the elements before the first that the mask chooses.
    values = pl.pad(values.reshape(-1), [(1, 0)])
    return pl.where(mask, values[pl.cumsum(cast(mask, I64))].reshape(op.shape), x)


@lowers("masked_scatter_backward")
def masked_scatter_backward(op: Op, gradient: Tensor, mask: Tensor, shape: Any) -> Tensor:
    mask, count = pl.broadcast_to(mask, gradient.shape).reshape(-1), math.prod(op.shape)
    # The elements that the mask leaves out go to one in front, which is dropped.
    positions = pl.where(mask, pl.cumsum(cast(mask, I64)), 0)
    return updated(pl.zeros(count + 1, op.dtype), positions, gradient.reshape(-1))[1:].reshape(op.shape)


@lowers("masked_select")
def masked_select(op: Op, x: Tensor, mask: Tensor) -> Tensor:
    x, mask = pl.broadcast_arrays(x, mask)
    return x.reshape(-1)[mask.reshape(-1)]


@lowers("nonzero")
def nonzero(op: Op, x: Tensor) -> Tensor:
    return pl.stack(pl.nonzero(at_least_1d(x)), 1).narrow(1, 0, x.ndim)


@lowers("repeat_interleave.Tensor")
def repeat_positions(op: Op, counts: Tensor, output_size: int | None = None) -> Tensor:
    if output_size is None:
        return pl.repeat(pl.arange(counts.shape[0]), counts)
    return pl.searchsorted(pl.cumsum(counts), pl.arange(op.shape[0]), side="right")


@lowers("searchsorted")
def searchsorted(
    op: Op,
    ordered: Tensor,
    values: Any,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    ordered = ordered if sorter is None else gathered(ordered, -1, sorter)
    return pl.searchsorted(ordered, values, side="right" if right or side == "right" else "left")


@lowers("bucketize")
def bucketize(
    op: Op, values: Any, boundaries: Tensor, out_int32: bool = False, right: bool = False
) -> Tensor:
    return searchsorted(op, boundaries, values, right=right)


@lowers("_embedding_bag", "_embedding_bag_forward_only")
def embedding_bag(
    op: Op,
    table: Tensor,
    indices: Tensor,
    offsets: Tensor,
    by_frequency: bool,
    mode: int,
    sparse: bool,
    weights: Tensor | None,
    has_last_offset: bool,
    padding: int,
) -> list[Tensor | None]:
    """The modes are sum, mean and max. The results after the first serve PyTorch's backward op."""
    count, steps = op.shape[0], pl.arange(indices.shape[0])
    if is_same(count, 0):
        raise UnsupportedError("there is no bag")
    bags = pl.searchsorted(cast(offsets, I64).narrow(0, 0, count), steps, side="right") - 1
    is_kept = (indices != padding) & (steps < offsets[-1] if has_last_offset else True)
    sizes = pl.scatter_add(pl.zeros(count, I64), bags, cast(is_kept, I64))
    rows = cast(embedding(op, table, indices), widened(op.dtype))
    rows = rows if weights is None else rows * weights[:, None]
    if mode == 2:
        rows = pl.where(is_kept[:, None], rows, -math.inf)
        best = pl.scatter_max(pl.full(op.shape, -math.inf, rows.dtype), bags, rows)
        candidates = pl.where((rows == best[bags]) & is_kept[:, None], steps[:, None], indices.shape[0])
        first = pl.scatter_min(pl.full(op.shape, indices.shape[0], I64), bags, candidates)
        result, chosen = pl.where(sizes[:, None] > 0, best, 0), pl.pad(indices, [(0, 1)])[first]
    else:
        result = pl.scatter_add(pl.zeros(op.shape, rows.dtype), bags, pl.where(is_kept[:, None], rows, 0))
        result = result / cast(pl.maximum(sizes, 1), rows.dtype)[:, None] if mode == 1 else result
        chosen = sizes
    others = (bags, sizes, chosen)
    return [result, *(resized(x, op.shape_of(k)) if op.is_used(k) else None for k, x in enumerate(others, 1))]


def resized(x: Tensor, shape: Sequence[int]) -> Tensor:
    """Cuts the first axis to the length that PyTorch expects, or extends it with zeros."""
    amounts = [(0, pl.max_extent(shape[0] - x.shape[0], 0))] + [(0, 0)] * (x.ndim - 1)
    return pl.pad(x, amounts).narrow(0, 0, shape[0])
