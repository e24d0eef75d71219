"""Sorts, selections, searches and sets."""

from typing import Any

import numpy as np

from op_sweep.op import FLOATS, INTEGERS, ORDERED, REALS, Op, call, each_axis
from op_sweep.operands import VECTOR, Operands


def numpy_sort(x: Any, axis: int) -> Any:
    """NumPy's stable sort of bytes goes by radix, and is then the faster of its two."""
    return np.sort(x, axis=axis, stable=x.itemsize == 1)


def top_count(a: Operands) -> int:
    return min(10, a.length - 1)


def numpy_topk(xp: Any, a: Operands) -> Any:
    top = np.partition(a.x, -top_count(a), axis=a.axis)[a.along(slice(-top_count(a), None))]
    return np.flip(np.sort(top, axis=a.axis), a.axis)


def unique_counts(xp: Any, a: Operands) -> Any:
    return np.unique(a.x, return_counts=True)


OPS = [
    Op("sort", call("sort"), ORDERED, each_axis, lambda xp, a: numpy_sort(a.x, a.axis), is_central=True),
    Op("argsort", call("argsort", stable=True), ORDERED, each_axis, samples=28),
    Op(
        "topk",
        lambda xp, a: xp.topk(a.x, top_count(a), axis=a.axis)[0],
        REALS,
        each_axis,
        numpy_topk,
        samples=22,
    ),
    Op("median", call("median"), REALS, each_axis, samples=16),
    Op("quantile", lambda xp, a: xp.quantile(a.x, 0.25, axis=a.axis), FLOATS, each_axis),
    Op("nanmedian", call("nanmedian", "gappy"), FLOATS, shapes=[VECTOR], samples=2),
    Op("searchsorted", call("searchsorted", "table", "x"), REALS, samples=6),
    Op("isin", call("isin", "x", "table"), REALS, samples=6),
    Op("interp", call("interp", "x", "table", "table"), ["f64"], samples=2),
    Op(
        "unique_values",
        call("unique_values"),
        ORDERED,
        in_numpy=lambda xp, a: np.unique(a.x),
        shapes=[VECTOR],
        samples=7,
    ),
    Op("unique_counts", call("unique_counts"), ORDERED, in_numpy=unique_counts, shapes=[VECTOR], samples=7),
    Op("unique_inverse", call("unique_inverse"), REALS, shapes=[VECTOR], samples=3),
    # With edges that are exact in binary, both libraries put every element in the same bin.
    Op("histogram", lambda xp, a: xp.histogram(a.x, 64, (-4, 4))[0], FLOATS, samples=4),
    Op("histogram(integers)", lambda xp, a: xp.histogram(a.small, 8, (0, 8))[0], INTEGERS, samples=4),
]
