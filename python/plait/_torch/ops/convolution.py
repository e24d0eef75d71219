"""Convolutions, pools and resampling."""

import math
from collections.abc import Sequence
from typing import Any

import plait as pl
from plait._torch.recorder import Op
from plait._torch.sizes import fitted
from plait._torch.table import UnsupportedError, lowers
from plait._torch.tensors import is_inexact

Tensor = pl.Tensor
Lengths = Sequence[int]


def for_each_axis(values: Lengths | int, rank: int) -> list[int]:
    values = [values] if isinstance(values, int) else list(values)
    return values * rank if len(values) == 1 else values


def convolved(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Lengths,
    padding: Lengths,
    dilation: Lengths,
    is_transposed: bool,
    output_padding: Lengths,
    groups: int,
) -> Tensor:
    rank = weight.ndim - 2
    lists = {"stride": stride, "padding": padding, "dilation": dilation}
    lists |= {"output_padding": output_padding} if is_transposed else {}
    function = getattr(pl, f"conv_transpose{rank}d" if is_transposed else f"conv{rank}d")
    return function(
        x, weight, bias, groups=groups, **{name: for_each_axis(each, rank) for name, each in lists.items()}
    )


@lowers("convolution")
def convolution(op: Op, *arguments: Any) -> Tensor:
    return convolved(*arguments)


@lowers("convolution_backward")
def convolution_backward(
    op: Op, gradient: Tensor, x: Tensor, weight: Tensor, bias_shape: Any, *options: Any
) -> list[Tensor | None]:
    options, is_wanted = options[:-1], options[-1]
    result, pullback = pl.vjp(lambda x, weight: convolved(x, weight, None, *options), x, weight)
    gradients = [*pullback(fitted(gradient, result.shape)), gradient.sum([0, *range(2, gradient.ndim)])]
    return [each if wanted else None for each, wanted in zip(gradients, is_wanted, strict=True)]


def spread(op: Op, gradient: Tensor, indices: Tensor, rank: int) -> Tensor:
    """Adds each gradient to the element of its plane that was the largest."""
    planes, area = math.prod(op.shape[:-rank]), math.prod(op.shape[-rank:])
    starts = (pl.arange(planes) * area).reshape(*op.shape[:-rank], *[1] * rank)
    positions = fitted(indices, op.shape[:-rank] + gradient.shape[-rank:]) + starts
    return pl.scatter_add(
        pl.zeros(planes * area, op.dtype), positions, fitted(gradient, positions.shape)
    ).reshape(op.shape)


def enter_pools(rank: int) -> None:
    def window_of(size: Lengths, stride: Lengths, padding: Lengths) -> list[list[int]]:
        return [for_each_axis(each, rank) for each in (size, stride or size, padding)]

    def averaged(
        x: Tensor,
        size: Lengths,
        stride: Lengths,
        padding: Lengths,
        ceil_mode: bool,
        counts_padding: bool,
        divisor: int | None = None,
    ) -> Tensor:
        if not is_inexact(x.dtype):
            raise UnsupportedError("plait's mean of integers is a float")
        options = {"ceil_mode": ceil_mode, "count_include_pad": counts_padding, "divisor_override": divisor}
        return getattr(pl, f"avg_pool{rank}d")(x, *window_of(size, stride, padding), **options)

    adaptive_average = getattr(pl, f"adaptive_avg_pool{rank}d")

    @lowers(f"max_pool{rank}d_with_indices")
    def max_pool(
        op: Op,
        x: Tensor,
        size: Lengths,
        stride: Lengths,
        padding: Lengths,
        dilation: Lengths,
        ceil_mode: bool,
    ) -> Any:
        options = {
            "dilation": for_each_axis(dilation, rank),
            "ceil_mode": ceil_mode,
            "return_indices": op.is_used(1),
        }
        result = getattr(pl, f"max_pool{rank}d")(x, *window_of(size, stride, padding), **options)
        return result if op.is_used(1) else (result, None)

    @lowers(f"adaptive_max_pool{rank}d")
    def adaptive_max_pool(op: Op, x: Tensor, size: Any) -> Any:
        return getattr(pl, f"adaptive_max_pool{rank}d")(x, op.shape[-rank:], return_indices=True)

    @lowers(f"max_pool{rank}d_with_indices_backward", f"adaptive_max_pool{rank}d_backward")
    def max_pool_backward(op: Op, gradient: Tensor, *arguments: Any) -> Tensor:
        return spread(op, gradient, arguments[-1], rank)

    @lowers(f"avg_pool{rank}d")
    def avg_pool(op: Op, x: Tensor, *options: Any) -> Tensor:
        return averaged(x, *options)

    @lowers(f"avg_pool{rank}d_backward")
    def avg_pool_backward(op: Op, gradient: Tensor, x: Tensor, *options: Any) -> Tensor:
        return op.transposed(lambda x: averaged(x, *options), gradient)

    @lowers(f"_adaptive_avg_pool{rank}d", f"adaptive_avg_pool{rank}d")
    def adaptive_avg_pool(op: Op, x: Tensor, size: Any) -> Tensor:
        return adaptive_average(x, op.shape[-rank:])

    @lowers(f"_adaptive_avg_pool{rank}d_backward")
    def adaptive_avg_pool_backward(op: Op, gradient: Tensor, x: Tensor) -> Tensor:
        return op.transposed(lambda x: adaptive_average(x, gradient.shape[-rank:]), gradient)


for each in (1, 2, 3):
    enter_pools(each)


def resampled(x: Tensor, size: Lengths, scales: Sequence[float | None] | None, **options: Any) -> Tensor:
    """Scale factors, if there are any, say where the samples lie, in place of the ratio of the lengths."""
    if not is_inexact(x.dtype) and not options["mode"].startswith("nearest"):
        raise UnsupportedError("PyTorch resamples integers in a fixed-point arithmetic of its own")
    if not scales or all(each is None for each in scales):
        return pl.interpolate(x, list(size), **options)
    if not all(isinstance(each, int | float) and each > 0 for each in scales):
        raise ValueError("the scale factors must all be plain numbers")
    return fitted(pl.interpolate(x, scale_factor=list(scales), **options), (*x.shape[:2], *size))  # type: ignore[arg-type]


def enter_resampling(name: str, mode: str, antialias: bool = False) -> None:
    def resample(x: Tensor, size: Lengths, options: Sequence[Any], is_listed: bool) -> Tensor:
        options = [False, *options] if mode.startswith("nearest") else options
        align_corners, scales = options[0], options[1] if is_listed else options[1:]
        return resampled(x, size, scales, mode=mode, align_corners=align_corners, antialias=antialias)

    @lowers(f"{name}.default")
    def forward(op: Op, x: Tensor, size: Any, *options: Any) -> Tensor:
        return resample(x, op.shape[2:], options, False)

    @lowers(f"{name}.vec")
    def forward_by_lists(op: Op, x: Tensor, size: Any, *options: Any) -> Tensor:
        return resample(x, op.shape[2:], options, True)

    @lowers(f"{name}_backward.default")
    def backward(op: Op, gradient: Tensor, size: Any, shape: Any, *options: Any) -> Tensor:
        return op.transposed(lambda x: resample(x, gradient.shape[2:], options, False), gradient)


for each in (1, 2, 3):
    enter_resampling(f"upsample_nearest{each}d", "nearest")
    enter_resampling(f"_upsample_nearest_exact{each}d", "nearest-exact")
enter_resampling("upsample_linear1d", "linear")
enter_resampling("upsample_bilinear2d", "bilinear")
enter_resampling("upsample_trilinear3d", "trilinear")
enter_resampling("upsample_bicubic2d", "bicubic")
enter_resampling("_upsample_bilinear2d_aa", "bilinear", antialias=True)
enter_resampling("_upsample_bicubic2d_aa", "bicubic", antialias=True)


@lowers("plait::resample")
def resample_whole(op: Op, x: Tensor, size: Any, **options: Any) -> Tensor:
    return resampled(x, op.shape[2:], **options)


@lowers("plait::resample_backward")
def resample_backward(op: Op, gradient: Tensor, size: Any, shape: Any, **options: Any) -> Tensor:
    return op.transposed(lambda x: resampled(x, gradient.shape[2:], **options), gradient)


def sampled(x: Tensor, grid: Tensor, mode: int, padding: int, align_corners: bool) -> Tensor:
    modes, paddings = ("bilinear", "nearest", "bicubic"), ("zeros", "border", "reflection")
    return pl.grid_sample(x, grid, modes[mode], paddings[padding], align_corners)


@lowers("grid_sampler_2d", "grid_sampler_3d")
def grid_sample(op: Op, *arguments: Any) -> Tensor:
    return sampled(*arguments)


@lowers("grid_sampler_2d_backward", "grid_sampler_3d_backward")
def grid_sample_backward(
    op: Op, gradient: Tensor, x: Tensor, grid: Tensor, *options: Any
) -> tuple[Tensor, ...]:
    result, pullback = pl.vjp(lambda x, grid: sampled(x, grid, *options[:3]), x, grid)
    return pullback(fitted(gradient, result.shape))
