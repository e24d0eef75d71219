"""Matrix products, distances and Fourier transforms."""

from collections.abc import Sequence
from typing import Any

import plait as pl
from plait._torch.ops.elementwise import operand, scaled
from plait._torch.recorder import Op
from plait._torch.sizes import fitted, is_same
from plait._torch.table import lowers
from plait._torch.tensors import cast, widened

Tensor = pl.Tensor


@lowers("mm.default", "bmm.default")
def product(op: Op, a: Tensor, b: Tensor) -> Tensor:
    return a @ fitted(b, (*a.shape[:-2], a.shape[-1], b.shape[-1]))


@lowers("addmm.default", "baddbmm.default")
def product_and_sum(op: Op, bias: Tensor, a: Tensor, b: Tensor, beta: Any = 1, alpha: Any = 1) -> Tensor:
    """With a beta of 0, not even a NaN in the bias counts."""
    is_plain = all(isinstance(each, int | float) and each == 1 for each in (alpha, beta))
    if is_plain and b.ndim == 2 and is_same(bias.shape, b.shape[1:]):
        return pl.linear(a, fitted(b, (a.shape[1], b.shape[1])).T, bias)
    dtype = widened(op.dtype)
    result = scaled(product(op, cast(a, dtype), cast(b, dtype)), alpha)
    return (
        result
        if isinstance(beta, int | float) and beta == 0
        else result + scaled(operand(op, bias, dtype), beta)
    )


@lowers("addbmm")
def sum_of_products(op: Op, bias: Tensor, a: Tensor, b: Tensor, **factors: Any) -> Tensor:
    depth = a.shape[0] * a.shape[2]
    return product_and_sum(
        op, bias, a.swapaxes(0, 1).reshape(a.shape[1], depth), b.reshape(depth, b.shape[2]), **factors
    )


@lowers("linalg_solve_triangular")
def solve_triangular(
    op: Op, a: Tensor, b: Tensor, upper: bool, left: bool = True, unitriangular: bool = False
) -> Tensor:
    if unitriangular:
        a = pl.where(pl.eye(a.shape[-1], dtype=pl.DType.bool), 1, a)
    if left:
        return pl.linalg.solve_triangular(a, b, upper=upper)
    return pl.linalg.solve_triangular(a.mT, b.mT, upper=not upper).mT


def norm(differences: Tensor, order: float) -> Tensor:
    if is_same(differences.shape[-1], 0):
        return differences.sum(-1)
    return pl.linalg.vector_norm(differences, axis=-1, ord=order)


@lowers("_cdist_forward")
def distances_between(op: Op, a: Tensor, b: Tensor, order: float, mode: int | None) -> Tensor:
    return norm(a[..., :, None, :] - b[..., None, :, :], order)


@lowers("_pdist_forward")
def distances_within(op: Op, x: Tensor, order: float) -> Tensor:
    """It lists the pairs of rows above the diagonal, in row-major order."""
    count, pairs = x.shape[0], pl.arange(op.shape[0])
    rows = pl.arange(count)
    starts = rows * (2 * count - 1 - rows) // 2
    first = pl.searchsorted(starts, pairs, side="right") - 1
    return norm(x[first] - x[pairs - starts[first] + first + 1], order)


# PyTorch's codes say to divide by 1, by the root of the length, and by the length.
FORWARD_NORMS: tuple[Any, ...] = ("backward", "ortho", "forward")
INVERSE_NORMS: tuple[Any, ...] = ("forward", "ortho", "backward")


@lowers("_fft_c2c")
def complex_transform(op: Op, x: Tensor, axes: Sequence[int], scale: int, is_forward: bool) -> Tensor:
    transform, norms = (pl.fft.fftn, FORWARD_NORMS) if is_forward else (pl.fft.ifftn, INVERSE_NORMS)
    return transform(x, axes=list(axes), norm=norms[scale]) if axes else x


@lowers("_fft_r2c")
def transform_of_real(op: Op, x: Tensor, axes: Sequence[int], scale: int, is_one_sided: bool) -> Tensor:
    return (pl.fft.rfftn if is_one_sided else pl.fft.fftn)(x, axes=list(axes), norm=FORWARD_NORMS[scale])


@lowers("_fft_c2r")
def transform_to_real(op: Op, x: Tensor, axes: Sequence[int], scale: int, last_length: int) -> Tensor:
    return pl.fft.irfftn(x, s=[op.shape[axis] for axis in axes], axes=list(axes), norm=INVERSE_NORMS[scale])
