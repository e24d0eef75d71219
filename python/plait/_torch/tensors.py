"""Dtypes and layouts in both libraries, and tensors that share memory between them."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils.dlpack import to_dlpack

import plait as pl
from plait._torch.table import UnsupportedError

# The two libraries give their dtypes the same names.
DTYPES = {getattr(torch, each.name): each for each in pl.DType}
HALVES = (pl.DType.float16, pl.DType.bfloat16)


def dtype_of(dtype: Any) -> pl.DType:
    if dtype not in DTYPES:
        raise UnsupportedError(f"plait has no dtype {dtype}")
    return DTYPES[dtype]


def require_plain(example: Any) -> None:
    """Raises unless plait can hold a tensor like this one."""
    dtype_of(example.dtype)
    if example.device.type != "cpu":
        raise UnsupportedError(f"plait takes PyTorch's tensors on the CPU, and not on {example.device}")
    if example.layout != torch.strided or example.is_nested:
        raise UnsupportedError("plait has no sparse or nested tensors")


def is_complex(dtype: pl.DType) -> bool:
    return dtype.name.startswith("complex")


def is_integer(dtype: pl.DType) -> bool:
    return "int" in dtype.name


def is_inexact(dtype: pl.DType) -> bool:
    return not is_integer(dtype) and dtype is not pl.DType.bool


def widened(dtype: pl.DType) -> pl.DType:
    """The dtype in which PyTorch does the steps of one op, before it rounds the result."""
    return pl.DType.float32 if dtype in HALVES else dtype


def cast(x: Any, dtype: pl.DType) -> pl.Tensor:
    """A tensor, a number or an extent as a tensor of the dtype, converted by PyTorch's rules."""
    if not isinstance(x, pl.Tensor):
        try:
            return pl.full((), x, dtype)
        except (TypeError, ValueError, OverflowError):
            # plait refuses a number that does not fit, where PyTorch wraps it or gives an infinity.
            kinds = {complex: pl.DType.complex128, float: pl.DType.float64}
            is_huge = isinstance(x, int) and x >= 1 << 63
            x = pl.full((), x, pl.DType.uint64 if is_huge else kinds.get(type(x), pl.DType.int64))
    if x.dtype is dtype:
        return x
    if is_complex(x.dtype) and not is_complex(dtype):
        x = x != 0 if dtype is pl.DType.bool else x.real
    if is_inexact(x.dtype) and dtype.name in ("uint8", "int8", "int16"):
        x = x.astype(pl.DType.int64)  # so that it wraps, and does not saturate
    return x.astype(dtype, copy=False)


def hint(size: Any) -> int | None:
    """The value that a size has in the example. One that depends on data has none."""
    return size if size is None or isinstance(size, int) else size.node.hint


def memory_order(example: Any) -> list[int]:
    """The axes from the largest stride to the smallest. Those of length 1 keep their places."""
    order = list(range(example.ndim))
    axes = [axis for axis in order if hint(example.shape[axis]) != 1]
    # A size that depends on data counts as large, whatever it is. The strides are products of sizes.
    strides = [hint(each) if hint(each) is not None else guessed(each) for each in example.stride()]
    for place, axis in zip(axes, sorted(axes, key=lambda axis: -(strides[axis] or 0)), strict=True):
        order[place] = axis
    return order


def guessed(size: Any) -> int:
    formula = size.node.expr
    return int(formula.xreplace(dict.fromkeys(formula.free_symbols, 1024)))


def fills_storage(example: Any) -> bool:
    """Whether its storage holds each of its elements once, and nothing else."""
    expected = 1
    for axis in reversed(memory_order(example)):
        if hint(example.shape[axis]) != 1 and not statically_known_true(example.stride(axis) == expected):
            return False
        expected = expected * example.shape[axis]
    return statically_known_true(example.untyped_storage().nbytes() == expected * example.itemsize)


def inverse(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def borrowed(tensor: Any) -> pl.Tensor:
    """A bare capsule takes far less time than the tensor's __dlpack__, which counts with many parameters."""
    # PyTorch may put off a conjugation or a negation, and a gradient of zeros may have no memory.
    if tensor.is_conj() or tensor.is_neg() or tensor._is_zerotensor():
        tensor = torch.empty_like(tensor).copy_(tensor)
    return pl.from_dlpack(to_dlpack(tensor), copy=False)


def copied(tensor: Any) -> pl.Tensor:
    require_plain(tensor)
    with _disable_current_modes():  # PyTorch may be tracing, and would give a fake tensor
        return pl.from_dlpack(tensor.detach().resolve_conj().resolve_neg())


def handed_over(result: pl.Tensor) -> Any:
    """The result of a call shares memory with nothing else, so PyTorch may write to it."""
    return torch.from_dlpack(result.__dlpack__(max_version=(1, 0), copy=False))
