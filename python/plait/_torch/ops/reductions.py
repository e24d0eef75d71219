"""Reductions, scans and sorts. A tensor of rank 0 takes the axis 0 or -1, as if it were a vector."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import plait as pl
from plait._torch.ops.indexing import at_least_1d
from plait._torch.recorder import Op
from plait._torch.table import lowers
from plait._torch.tensors import cast, widened

Tensor = pl.Tensor
Axes = int | Sequence[int] | None
BOOL = pl.DType.bool


def reduced(op: Op, function: Callable[..., Tensor], x: Tensor, axes: Axes, **options: Any) -> Tensor:
    """An empty list of axes stands for all. The result's shape shows whether they are kept."""
    axes = axes if isinstance(axes, int) else list(axes or []) or None
    return function(at_least_1d(x), axes, **options).reshape(op.shape)


def enter_reduction(function: Callable[..., Tensor], *names: str) -> None:
    @lowers(*names)
    def reduction(op: Op, x: Tensor, axes: Axes = None, keepdim: bool = False) -> Tensor:
        return reduced(op, function, cast(cast(x, op.dtype), widened(op.dtype)), axes)


enter_reduction(pl.sum, "sum.default", "sum.dim_IntList")
enter_reduction(pl.mean, "mean.default", "mean.dim")
enter_reduction(pl.prod, "prod.default", "prod.dim_int")
enter_reduction(pl.max, "amax", "max.default")
enter_reduction(pl.min, "amin", "min.default")
enter_reduction(pl.any, "any.default", "any.dim")
enter_reduction(pl.all, "all.default", "all.dim")


@lowers("any.dims")
def any_along(op: Op, x: Tensor, axes: Sequence[int] | None, keepdim: bool) -> Tensor:
    """Here an empty list stands for no axis."""
    return cast(x, BOOL) if axes is not None and len(axes) == 0 else reduced(op, pl.any, x, axes)


@lowers("argmax")
def argmax(op: Op, x: Tensor, axis: int | None, keepdim: bool) -> Tensor:
    return reduced(op, pl.argmax, x, axis)


@lowers("argmin")
def argmin(op: Op, x: Tensor, axis: int | None, keepdim: bool) -> Tensor:
    return reduced(op, pl.argmin, x, axis)


@lowers("max.dim")
def max_with_index(op: Op, x: Tensor, axis: int, keepdim: bool) -> tuple[Tensor, Tensor]:
    return reduced(op, pl.max, x, axis), reduced(op, pl.argmax, x, axis)


@lowers("min.dim")
def min_with_index(op: Op, x: Tensor, axis: int, keepdim: bool) -> tuple[Tensor, Tensor]:
    return reduced(op, pl.min, x, axis), reduced(op, pl.argmin, x, axis)


def root(x: Tensor, degree: float = 2) -> Tensor:
    """Of a norm or a deviation. As in PyTorch, its gradient at 0 is 0."""
    safe = pl.where(x == 0, 1, x)
    return pl.where(
        x == 0, 0 if degree > 0 else math.inf, pl.sqrt(safe) if degree == 2 else safe ** (1 / degree)
    )


@lowers("linalg_vector_norm")
def vector_norm(op: Op, x: Tensor, order: float, axes: Axes, keepdim: bool) -> Tensor:
    lengths = cast(abs(x), widened(op.dtype))
    if math.isinf(order):
        return reduced(op, pl.max if order > 0 else pl.min, lengths, axes)
    if order in (0, 1):
        return reduced(op, pl.sum, lengths if order else cast(lengths != 0, lengths.dtype), axes)
    return root(reduced(op, pl.sum, lengths * lengths if order == 2 else lengths**order, axes), order)


@lowers("var.correction")
def variance(op: Op, x: Tensor, axes: Axes, correction: float | None = None, keepdim: bool = False) -> Tensor:
    return reduced(
        op, pl.var, cast(x, widened(x.dtype)), axes, correction=1 if correction is None else correction
    )


@lowers("var.dim")
def variance_by_flag(op: Op, x: Tensor, axes: Axes, unbiased: bool, keepdim: bool) -> Tensor:
    return variance(op, x, axes, int(unbiased))


@lowers("std.correction")
def deviation(op: Op, x: Tensor, axes: Axes, **options: Any) -> Tensor:
    return root(variance(op, x, axes, **options))


@lowers("var_mean.correction")
def variance_and_mean(op: Op, x: Tensor, axes: Axes, **options: Any) -> tuple[Tensor, Tensor]:
    return variance(op, x, axes, **options), reduced(op, pl.mean, x, axes)


@lowers("std_mean.correction")
def deviation_and_mean(op: Op, x: Tensor, axes: Axes, **options: Any) -> tuple[Tensor, Tensor]:
    return deviation(op, x, axes, **options), reduced(op, pl.mean, x, axes)


def enter_scan(name: str, function: Callable[[Tensor, int], Tensor]) -> None:
    @lowers(name)
    def scan(op: Op, x: Tensor, axis: int) -> Tensor:
        return function(at_least_1d(cast(cast(x, op.dtype), widened(op.dtype))), axis).reshape(op.shape)


def enter_running_extreme(name: str, function: Callable[[Tensor, int], Tensor]) -> None:
    @lowers(name)
    def running_extreme(op: Op, x: Tensor, axis: int) -> tuple[Tensor, Tensor]:
        """The index is that of the last element that equals the extreme."""
        x = pl.moveaxis(at_least_1d(x), axis, -1)
        values = function(x, -1)
        indices = pl.cummax(pl.where((x == values) | (x != x), pl.arange(x.shape[-1]), 0), -1)
        return pl.moveaxis(values, -1, axis).reshape(op.shape), pl.moveaxis(indices, -1, axis).reshape(
            op.shape
        )


enter_scan("cumsum.default", pl.cumsum)
enter_scan("cumprod.default", pl.cumprod)
enter_running_extreme("cummax.default", pl.cummax)
enter_running_extreme("cummin.default", pl.cummin)


@lowers("sort.default", "sort.stable")
def sort(
    op: Op, x: Tensor, dim: int = -1, descending: bool = False, stable: bool | None = None
) -> list[Tensor]:
    x = at_least_1d(x)
    return [each(x, dim, descending=descending).reshape(op.shape) for each in (pl.sort, pl.argsort)]


@lowers("topk")
def topk(op: Op, x: Tensor, count: Any, axis: int, largest: bool, is_sorted: bool) -> list[Tensor]:
    results = pl.topk(at_least_1d(x), op.extent(1, count), axis=axis, descending=largest)
    return [each.reshape(op.shape) for each in results]


@lowers("kthvalue.default")
def kthvalue(op: Op, x: Tensor, count: int, axis: int, keepdim: bool) -> list[Tensor]:
    x = at_least_1d(x)
    return [each(x, axis).narrow(axis, count - 1, 1).reshape(op.shape) for each in (pl.sort, pl.argsort)]


@lowers("median.dim")
def median(op: Op, x: Tensor, axis: int, keepdim: bool) -> list[Tensor]:
    """It is the lower of two middle elements, or else the first NaN."""
    x = at_least_1d(x)
    is_nan = x != x
    middle = pl.argsort(x, axis).narrow(axis, (x.shape[axis] - 1) // 2, 1)
    indices = pl.where(is_nan.any(axis, keepdims=True), is_nan.argmax(axis, keepdims=True), middle)
    return [each.reshape(op.shape) for each in (pl.take_along_axis(x, indices, axis), indices)]


@lowers("median.default")
def median_of_all(op: Op, x: Tensor) -> Tensor:
    return median(op, x.reshape(-1), 0, False)[0]
