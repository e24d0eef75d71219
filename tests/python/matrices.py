"""Seeded matrices with known properties, and tensors of them in several layouts."""

import numpy as np

import plait as pl

DTYPES = [np.float32, np.float64, np.complex64, np.complex128]
LAYOUTS = ["dense", "transposed", "reversed", "spaced", "pending", "unaligned"]


def adjoint(a):
    return a.conj().mT


def tolerance_for(a):
    """A few roundings for each row."""
    return 8 * max((1, *a.shape[-2:])) * np.finfo(a.dtype).eps if a.dtype.kind in "fc" else 0


def gaussian(rng, shape, dtype):
    real, imaginary = rng.standard_normal((2, *shape))
    kind = np.dtype(dtype).kind
    return np.asarray(real + 1j * imaginary if kind == "c" else real if kind == "f" else 3 * real).astype(
        dtype
    )


def orthonormal(rng, shape, dtype):
    return np.linalg.qr(gaussian(rng, shape, np.promote_types(dtype, np.float64))).Q


def conditioned(rng, shape, dtype, condition):
    """Its singular values fall from 1 to 1 / condition."""
    *batch, m, n = shape
    u, v = (orthonormal(rng, (*batch, rows, min(m, n)), dtype) for rows in (m, n))
    return (u * np.geomspace(1, 1 / float(condition), min(m, n)) @ adjoint(v)).astype(dtype)


def hermitian(rng, shape, dtype, condition):
    """It is positive definite."""
    v = orthonormal(rng, shape, dtype)
    a = v * np.geomspace(1, 1 / float(condition), shape[-1]) @ adjoint(v)
    return ((a + adjoint(a)) / 2).astype(dtype)


def given(a, layout="dense"):
    a = np.asarray(a)
    if layout == "transposed":
        return pl.permute_dims(pl.asarray(a.T.copy()), tuple(reversed(range(a.ndim))))
    if layout == "reversed":
        return pl.flip(pl.asarray(np.flip(a).copy()))
    if layout == "spaced":
        return pl.asarray(np.repeat(a, 3, axis=-1))[..., 1::3]
    if layout == "pending":
        return -pl.asarray(-a)
    if layout == "unaligned":
        return pl.asarray(np.frombuffer(b"?" + a.tobytes(), a.dtype, offset=1).reshape(a.shape), copy=False)
    return pl.asarray(a.copy())
