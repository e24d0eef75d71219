"""Norms, softmax and losses."""

import math
from collections.abc import Sequence
from typing import Any

import plait as pl
from plait._torch.ops.indexing import at_least_1d
from plait._torch.recorder import Op
from plait._torch.sizes import fitted
from plait._torch.table import lowers
from plait._torch.tensors import cast, widened

Tensor = pl.Tensor


def wide(x: Tensor) -> Tensor:
    return cast(x, widened(x.dtype))


@lowers("_softmax")
def softmax(op: Op, x: Tensor, axis: int, to_float: bool) -> Tensor:
    return pl.softmax(at_least_1d(cast(x, op.dtype)), axis).reshape(op.shape)


@lowers("_log_softmax")
def log_softmax(op: Op, x: Tensor, axis: int, to_float: bool) -> Tensor:
    return pl.log_softmax(at_least_1d(cast(x, op.dtype)), axis).reshape(op.shape)


@lowers("_safe_softmax")
def safe_softmax(op: Op, x: Tensor, axis: int, dtype: Any) -> Tensor:
    """A row that is all -inf gives zeros."""
    x = at_least_1d(cast(x, op.dtype))
    return pl.where(x.max(axis, keepdims=True) == -math.inf, 0, pl.softmax(x, axis)).reshape(op.shape)


def statistics(op: Op, rows: Tensor, eps: float) -> list[Tensor | None]:
    """The second and third results of a norm over the last axis: the mean, and 1 over the deviation."""
    rows = wide(rows)
    mean = rows.mean(-1).reshape(op.shape_of(1)) if op.is_used(1) else None
    return [mean, pl.rsqrt(rows.var(-1) + eps).reshape(op.shape_of(2)) if op.is_used(2) else None]


@lowers("native_layer_norm")
def layer_norm(
    op: Op, x: Tensor, shape: Sequence[int], weight: Tensor | None, bias: Tensor | None, eps: float
) -> list[Tensor | None]:
    rows = x.reshape(*x.shape[: x.ndim - len(shape)], math.prod(shape))
    weight, bias = (None if each is None else each.reshape(rows.shape[-1]) for each in (weight, bias))
    return [pl.layer_norm(rows, weight, bias, eps=eps).reshape(op.shape), *statistics(op, rows, eps)]


@lowers("native_group_norm")
def group_norm(
    op: Op,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    batch: int,
    channels: int,
    area: int,
    groups: int,
    eps: float,
) -> list[Tensor | None]:
    rows = x.reshape(x.shape[0], groups, x.shape[1] // groups * math.prod(x.shape[2:]))
    return [pl.group_norm(x, groups, weight, bias, eps=eps), *statistics(op, rows, eps)]


@lowers("_native_batch_norm_legit_no_training")
def batch_norm(
    op: Op,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor,
    variance: Tensor,
    momentum: float,
    eps: float,
) -> list[Tensor | None]:
    """On the CPU, its other results are empty."""
    result = pl.batch_norm(x, mean, variance, weight, bias, eps=eps)
    return [result, *(pl.zeros(op.shape_of(k)) if op.is_used(k) else None for k in (1, 2))]


@lowers("_native_batch_norm_legit.no_stats")
def batch_norm_of_batch(
    op: Op,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    is_training: bool,
    momentum: float,
    eps: float,
) -> list[Tensor]:
    result, mean, variance = pl.batch_norm_training(wide(x), weight, bias, eps=eps)
    return [result, mean, pl.rsqrt(variance + eps)]


@lowers("_native_batch_norm_legit_functional")
def batch_norm_with_updates(
    op: Op,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor,
    running_variance: Tensor,
    is_training: bool,
    momentum: float,
    eps: float,
) -> list[Tensor | None]:
    if not is_training:
        results = batch_norm(op, x, weight, bias, running_mean, running_variance, momentum, eps)
        return [*results, running_mean, running_variance]
    result, mean, variance = pl.batch_norm_training(wide(x), weight, bias, eps=eps)
    count = cast(x.shape[0] * math.prod(x.shape[2:]), variance.dtype)
    share = cast(momentum, variance.dtype)
    return [
        result,
        mean,
        pl.rsqrt(variance + eps),
        share * mean + (1 - share) * running_mean,
        share * (variance * (count / (count - 1))) + (1 - share) * running_variance,
    ]


@lowers("nll_loss_backward", "nll_loss2d_backward")
def nll_loss_backward(
    op: Op,
    gradient: Tensor,
    x: Tensor,
    labels: Tensor,
    weight: Tensor | None,
    reduction: int,
    ignored: int,
    total: Tensor,
) -> Tensor:
    """A comparison fuses with the gradient of log_softmax, where PyTorch's scatter would be stored."""
    axis = min(1, x.ndim - 1)
    labels = fitted(labels, x.shape[:1] + x.shape[2:]) if axis else labels.reshape(())
    is_kept = labels != ignored
    gradient = wide(gradient) / wide(total) if reduction == 1 else wide(gradient)
    gradient = gradient.reshape(labels.shape if reduction == 0 else ())
    if weight is not None:
        gradient = gradient * weight[pl.where(is_kept, labels, 0)]
    gradient = pl.where(is_kept, -gradient, 0)
    result = pl.where(labels[..., None] == pl.arange(x.shape[axis]), gradient[..., None], 0)
    return pl.moveaxis(result, -1, axis)


@lowers("_weight_norm_interface_backward")
def weight_norm_backward(
    op: Op, gradient: Tensor, direction: Tensor, length: Tensor, norms: Tensor, axis: int
) -> tuple[Tensor, Tensor]:
    gradient, direction = fitted(wide(gradient), direction.shape), wide(direction)
    others = [each for each in range(direction.ndim) if each != axis % direction.ndim]
    along = (gradient * direction).sum(others, keepdims=True)
    norms, length = norms.reshape(along.shape), length.reshape(along.shape)
    by_direction = length / norms * (gradient - direction * (along / (norms * norms)))
    return by_direction, (along / norms).reshape(op.shape_of(1))
