"""Linear algebra: the array API standard's extension, and solve_triangular, lstsq and norm.

A matrix is the last two axes of a tensor. The others are a batch, which broadcasts.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from plait import _core
from plait._core import Tensor, cross, matmul, matrix_transpose, tensordot, vecdot
from plait._dtypes import DTypeLike
from plait._linalg_error import LinAlgError

__all__ = [
    "LinAlgError", "cholesky", "cross", "det", "diagonal", "eig", "eigh", "eigvals", "eigvalsh", "inv",
    "lstsq", "matmul", "matrix_norm", "matrix_power", "matrix_rank", "matrix_transpose", "norm", "outer",
    "pinv", "qr", "slogdet", "solve", "solve_triangular", "svd", "svdvals", "tensordot", "trace", "vecdot",
    "vector_norm",
]  # fmt: skip


class EigResult(NamedTuple):
    eigenvalues: Tensor
    eigenvectors: Tensor


class QRResult(NamedTuple):
    Q: Tensor
    R: Tensor


class SlogdetResult(NamedTuple):
    sign: Tensor
    logabsdet: Tensor


class SVDResult(NamedTuple):
    U: Tensor
    S: Tensor
    Vh: Tensor


class LstsqResult(NamedTuple):
    solution: Tensor
    residuals: Tensor
    rank: Tensor
    singular_values: Tensor


def solve(x1: Tensor, x2: Tensor, /) -> Tensor:
    """x, where x1 @ x = x2. An x2 of rank 1 is one vector for every matrix.

    It raises LinAlgError for a singular matrix.
    """
    return _core._solve(x1, x2)


def solve_triangular(a: Tensor, b: Tensor, /, *, upper: bool) -> Tensor:
    """solve for a triangular matrix, whose other triangle is not read."""
    return _core._solve_triangular(a, b, upper)


def inv(x: Tensor, /) -> Tensor:
    """The inverse. It raises LinAlgError for a singular matrix."""
    return _core._inv(x)


def cholesky(x: Tensor, /, *, upper: bool = False) -> Tensor:
    """The lower L with L Lᴴ = x, or the upper U with Uᴴ U = x. Only that triangle of x is read.

    It raises LinAlgError unless x is positive definite.
    """
    return _core._cholesky(x, upper)


def det(x: Tensor, /) -> Tensor:
    """The determinant."""
    return _core._det(x)


def slogdet(x: Tensor, /) -> SlogdetResult:
    """The determinant's sign, and the logarithm of its magnitude. A singular matrix has 0 and -inf."""
    return SlogdetResult(*_core._slogdet(x))


def eigh(x: Tensor, /) -> EigResult:
    """The ascending eigenvalues of a symmetric or Hermitian matrix, and its eigenvectors as columns.

    Only the lower triangle is read.
    """
    return EigResult(*_core._eigh(x))


def eigvalsh(x: Tensor, /) -> Tensor:
    """The eigenvalues of eigh, for less work."""
    return _core._eigvalsh(x)


def eig(x: Tensor, /) -> EigResult:
    """The eigenvalues of any square matrix, and its eigenvectors as columns. Both are always complex."""
    return EigResult(*_core._eig(x))


def eigvals(x: Tensor, /) -> Tensor:
    """The eigenvalues of eig, for less work."""
    return _core._eigvals(x)


def qr(x: Tensor, /, *, mode: Literal["reduced", "complete"] = "reduced") -> QRResult:
    """x = Q @ R, where Q has orthonormal columns and R is upper triangular. A complete Q is square."""
    return QRResult(*_core._qr(x, mode))


def svd(x: Tensor, /, *, full_matrices: bool = True) -> SVDResult:
    """x = U @ diag(S) @ Vh, where S descends. Full matrices are square. The others have len(S) vectors."""
    return SVDResult(*_core._svd(x, full_matrices))


def svdvals(x: Tensor, /) -> Tensor:
    """The singular values, descending."""
    return _core._svdvals(x)


def matrix_rank(x: Tensor, /, *, rtol: Tensor | float | None = None) -> Tensor:
    """How many singular values are above rtol times the largest.

    By default, rtol is the longer side times the dtype's epsilon.
    """
    return _core._matrix_rank(x, rtol)


def pinv(x: Tensor, /, *, rtol: Tensor | float | None = None) -> Tensor:
    """The pseudo-inverse, from the singular values that matrix_rank counts."""
    return _core._pinv(x, rtol)


def lstsq(a: Tensor, b: Tensor, /, rcond: Tensor | float | None = None) -> LstsqResult:
    """The shortest x that minimizes the length of b - a @ x. b is as for solve, and rcond is pinv's rtol.

    The residuals are the square of that length for each column of b, whatever the rank is.
    """
    return LstsqResult(*_core._lstsq(a, b, rcond))


def vector_norm(
    x: Tensor, /, *, axis: int | Sequence[int] | None = None, keepdims: bool = False, ord: float = 2
) -> Tensor:
    """sum(abs(x) ** ord) ** (1 / ord), over the axes or over all.

    inf and -inf give the largest and the smallest magnitude, and 0 counts the elements that are not 0.
    """
    return _core._vector_norm(x, ord, axis, keepdims)


def matrix_norm(
    x: Tensor, /, *, keepdims: bool = False, ord: float | Literal["fro", "nuc"] | None = "fro"
) -> Tensor:
    """1, 2 and inf give the largest column sum, singular value and row sum, and their negatives the smallest.

    'fro' is the length of all the elements, and 'nuc' the sum of the singular values.
    """
    return _core._matrix_norm(x, "fro" if ord is None else ord, keepdims)


def norm(
    x: Tensor,
    /,
    ord: float | Literal["fro", "nuc"] | None = None,
    axis: int | Sequence[int] | None = None,
    keepdims: bool = False,
) -> Tensor:
    """vector_norm over one axis, or matrix_norm over two. By default, the length of all the elements."""
    return _core._norm(x, ord, axis, keepdims)


def matrix_power(x: Tensor, n: int, /) -> Tensor:
    """The product of n copies of a square matrix. A negative power is one of inv(x)."""
    return _core._matrix_power(x, n)


def trace(x: Tensor, /, *, offset: int = 0, dtype: DTypeLike | None = None) -> Tensor:
    """The sum of a diagonal, in the dtype that sum gives unless one is named."""
    return _core._trace_of_matrix(x, offset, dtype)


def diagonal(x: Tensor, /, *, offset: int = 0) -> Tensor:
    """A read-only view of a diagonal of the last two axes. A positive offset lies above the main one."""
    return _core.diagonal(x, offset, -2, -1)


def outer(x1: Tensor, x2: Tensor, /) -> Tensor:
    """Each element of one vector times each of another, as a matrix."""
    return _core._outer(x1, x2)
