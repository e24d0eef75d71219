"""Reductions, scans, and ops that are built on them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from op_sweep.op import ALL, FLOATS, INEXACT, NUMBERS, REALS, Function, Op, call, each_axis, each_axis_or_all
from op_sweep.operands import MATRICES, SQUARE, VECTOR, Operands


def reductions(names: str, dtypes: Sequence[str], operand: str = "x", samples: int = 16) -> list[Op]:
    return [
        Op(name, call(name, operand), dtypes, each_axis_or_all, samples=samples) for name in names.split()
    ]


def accumulated(ufunc: np.ufunc) -> Function:
    return lambda xp, a: ufunc.accumulate(a.x, axis=a.axis)


def shifted(a: Operands) -> Any:
    return a.x - a.x.max(a.axis, keepdims=True)


def logsumexp(xp: Any, a: Operands) -> Any:
    top = a.x.max(a.axis, keepdims=True)
    return np.log(np.exp(a.x - top).sum(a.axis)) + top.squeeze(a.axis)


def softmax(xp: Any, a: Operands) -> Any:
    weights = np.exp(shifted(a))
    return weights / weights.sum(a.axis, keepdims=True)


def log_softmax(xp: Any, a: Operands) -> Any:
    logits = shifted(a)
    return logits - np.log(np.exp(logits).sum(a.axis, keepdims=True))


def layer_norm(xp: Any, a: Operands) -> Any:
    centred = a.x - a.x.mean(-1, keepdims=True)
    return centred / np.sqrt(np.square(centred).mean(-1, keepdims=True) + 1e-5)


def rms_norm(xp: Any, a: Operands) -> Any:
    return a.x / np.sqrt(np.square(a.x).mean(-1, keepdims=True) + 1e-6) * a.y[0]


REDUCTIONS = [
    Op("sum", call("sum"), ALL, each_axis_or_all, samples=32, is_central=True),
    Op("max", call("max"), REALS, each_axis_or_all, samples=32, is_central=True),
    Op("argmax", call("argmax"), REALS, each_axis, samples=32, is_central=True),
    *reductions("min argmin", REALS),
    *reductions("mean count_nonzero", ALL),
    *reductions("var std", REALS),
    *reductions("prod", NUMBERS, "factors"),
    *reductions("any", ALL, "rare", 32),
    *reductions("all", ALL, "common"),
    Op("argmax(rare)", call("argmax", "rare"), ["bool"], each_axis, samples=11),
    *reductions("nansum nanmean nanmin nanmax nanvar nanstd", FLOATS, "gappy", 4),
    *reductions("nanprod", FLOATS, "factors", 4),
    *reductions("nanargmin nanargmax", FLOATS, "x", 4),
    Op("vector_norm", lambda xp, a: xp.linalg.vector_norm(a.x, axis=a.axis), INEXACT, each_axis_or_all),
    Op("vecdot", call("vecdot", "x", "y"), NUMBERS, each_axis, samples=16),
    Op("logsumexp", call("logsumexp"), FLOATS, each_axis, logsumexp, samples=11),
    Op("softmax", call("softmax"), FLOATS, each_axis, softmax, samples=11),
    Op("log_softmax", call("log_softmax"), FLOATS, each_axis, log_softmax),
    Op("layer_norm", call("layer_norm"), FLOATS, in_numpy=layer_norm),
    Op(
        "rms_norm",
        lambda xp, a: xp.rms_norm(a.x, a.y[0]),
        FLOATS,
        in_numpy=rms_norm,
        shapes=MATRICES,
        samples=5,
    ),
]

SCANS = [
    Op("cumsum", call("cumsum"), ALL, each_axis, samples=22, is_central=True),
    Op("cumprod", call("cumprod", "factors"), NUMBERS, each_axis, samples=11),
    Op("cummax", call("cummax"), REALS, each_axis, accumulated(np.maximum), samples=22),
    Op("cummin", call("cummin"), REALS, each_axis, accumulated(np.minimum)),
    Op("cumulative_sum", call("cumulative_sum", include_initial=True), NUMBERS, each_axis),
    Op("diff", call("diff"), NUMBERS, each_axis, samples=16),
]

TRANSFORMS = [
    Op(
        "fft",
        lambda xp, a: xp.fft.fft(a.x, axis=a.axis),
        ["c64"],
        each_axis,
        shapes=[VECTOR, *MATRICES[2:]],
        samples=4,
    ),
    Op(
        "rfft",
        lambda xp, a: xp.fft.rfft(a.x, axis=a.axis),
        FLOATS,
        each_axis,
        shapes=[VECTOR, *MATRICES[2:]],
        samples=4,
    ),
    Op("cross", call("cross", "x", "y"), ["i32", *FLOATS], shapes=MATRICES[:1], samples=3),
    Op("outer", lambda xp, a: xp.outer(a.table, a.table), NUMBERS, shapes=[SQUARE], samples=7),
]

# NumPy's BLAS leaves its threads spinning, so these come last of all.
PRODUCTS = [
    Op("matvec", lambda xp, a: a.x @ a.line if a.axis else a.line @ a.x, NUMBERS, each_axis, samples=22),
    Op("gram", lambda xp, a: a.x.T @ a.y, FLOATS, shapes=[MATRICES[0], *MATRICES[2:]], samples=6),
    Op("einsum", lambda xp, a: xp.einsum("ij,ij->i", a.x, a.y), NUMBERS, shapes=MATRICES, samples=7),
    Op("cov", call("cov", "y", rowvar=False), ["f64"], shapes=[MATRICES[0], *MATRICES[2:4]], samples=3),
]

OPS = [*REDUCTIONS, *SCANS, *TRANSFORMS]
