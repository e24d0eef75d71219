"""Ops that make a tensor from numbers, or copy one. Their results' examples give the shapes and dtypes."""

from typing import Any

import plait as pl
from plait._torch.ops.elementwise import operand
from plait._torch.recorder import Op
from plait._torch.sizes import is_same
from plait._torch.table import lowers
from plait._torch.tensors import cast, is_inexact

Tensor = pl.Tensor


def filled(op: Op, value: Any) -> Tensor:
    return pl.broadcast_to(cast(value, op.dtype), op.shape)


@lowers("empty.memory_format", "empty_strided", "empty_permuted", "empty_like", "new_empty")
@lowers("zeros", "zeros_like", "new_zeros", "zero", "_efficientzerotensor")
def zeros(op: Op, *shape: Any) -> Tensor:
    return filled(op, 0)


@lowers("ones", "ones_like", "new_ones")
def ones(op: Op, *shape: Any) -> Tensor:
    return filled(op, 1)


@lowers("full", "full_like", "new_full", "fill", "scalar_tensor")
def full(op: Op, *arguments: Any) -> Tensor:
    return filled(op, arguments[-1])


@lowers("arange")
def arange(op: Op, *bounds: Any) -> Tensor:
    start, step = bounds[0] if len(bounds) > 1 else 0, bounds[2] if len(bounds) > 2 else 1
    # PyTorch counts in the widest dtype of the result's kind.
    return progression(op, start, step, pl.DType.float64 if is_inexact(op.dtype) else pl.DType.int64)


@lowers("prims::iota")
def iota(op: Op, length: Any, start: Any, step: Any) -> Tensor:
    return progression(op, start, step, pl.DType.int64)


def progression(op: Op, start: Any, step: Any, dtype: pl.DType) -> Tensor:
    counts = pl.arange(op.shape[0], dtype=pl.DType.int64)
    if all(isinstance(each, int | pl.Extent) for each in (start, step)):
        return counts if is_same((start, step), (0, 1)) else counts * step + start
    return cast(counts, dtype) * cast(step, dtype) + cast(start, dtype)


@lowers("detach")
def detach(op: Op, x: Tensor) -> Tensor:
    return pl.stop_gradient(x)


@lowers("clone", "_to_copy", "alias", "lift_fresh", "lift_fresh_copy", "prims::convert_element_type")
def same(op: Op, x: Tensor, *dtype: Any) -> Tensor:
    """Tensors are values here, so a copy costs nothing. The recorder does the cast."""
    return x


@lowers("copy")
def copy(op: Op, target: Tensor, source: Any, non_blocking: bool) -> Tensor:
    return pl.broadcast_to(operand(op, source, op.dtype), op.shape)


@lowers("_local_scalar_dense")
def item(op: Op, x: Tensor) -> Tensor:
    """The number stays a tensor, in the dtype that Python would give it."""
    x = x.reshape(())
    return (
        x
        if x.dtype is pl.DType.bool
        else cast(x, pl.DType.float64 if is_inexact(x.dtype) else pl.DType.int64)
    )
