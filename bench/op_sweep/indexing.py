"""Gathers, scatters and masks."""

from typing import Any

import numpy as np

from op_sweep.op import FLOATS, INTEGERS, NUMBERS, REALS, Function, Op, call, each_axis
from op_sweep.operands import BINS, MATRICES, VECTOR, Operands


def scatter(name: str, ufunc: np.ufunc, indices: str, samples: int) -> Op:
    """Combines the slices of x into zeros: BINS slices for bins, and otherwise as many as x has."""

    def zeros(xp: Any, a: Operands) -> Any:
        shape = list(a.shape)
        shape[a.axis] = min(BINS, a.length) if "bins" in indices else a.length
        return xp.zeros(shape, a.dtype)

    def in_plait(xp: Any, a: Operands) -> Any:
        return getattr(xp, name)(zeros(xp, a), getattr(a, indices), a.x, axis=a.axis)

    def in_numpy(xp: Any, a: Operands) -> Any:
        result = zeros(xp, a)
        ufunc.at(result, a.along(getattr(a, indices)), a.x)
        return result

    def axes(shape: tuple[int, ...]) -> list[int]:
        return [axis for axis, length in enumerate(shape) if length >= BINS or "bins" not in indices]

    vectors_twice = [VECTOR, VECTOR, *MATRICES]  # NumPy has a fast path for them
    dtypes = NUMBERS if ufunc is np.add else REALS
    return Op(f"{name}({indices})", in_plait, dtypes, axes, in_numpy, vectors_twice, samples)


def assigned(key: Function, value: Function) -> Function:
    """A copy of x after x[key] = value."""

    def function(xp: Any, a: Operands) -> Any:
        result = a.x.copy()
        result[key(xp, a)] = value(xp, a)
        return result

    return function


def one_hot(xp: Any, a: Operands) -> Any:
    return (a.small[: a.length // 8, None] == np.arange(8, dtype=a.dtype)).astype(np.int64)


GATHERS = [
    Op("take", call("take", "x", "indices"), axes=each_axis, samples=16, is_central=True),
    Op("take(sorted)", call("take", "x", "sorted_indices"), axes=each_axis, samples=16),
    Op("take(table)", call("take", "table", "bins"), shapes=[VECTOR]),
    Op("take(table,small)", call("take", "table", "small"), INTEGERS),
    Op("take_along_axis", call("take_along_axis", "x", "full_indices"), axes=each_axis, samples=22),
    Op("x[indices]", lambda xp, a: a.x[a.along(a.indices)], axes=each_axis, samples=11),
    Op(
        "one_hot",
        lambda xp, a: xp.one_hot(a.small[: a.length // 8], 8),
        INTEGERS,
        in_numpy=one_hot,
        shapes=[VECTOR],
        samples=2,
    ),
]

SCATTERS = [
    *(
        scatter("scatter_add", np.add, each, 16)
        for each in ("indices", "sorted_indices", "bins", "sorted_bins")
    ),
    scatter("scatter_max", np.maximum, "bins", 8),
    scatter("scatter_min", np.minimum, "sorted_indices", 8),
    *(
        op
        for each in ("indices", "sorted_indices", "bins", "sorted_bins")
        for op in (
            Op(f"bincount({each})", call("bincount", each), ["i64"], shapes=[VECTOR], samples=1),
            Op(f"bincount({each},x)", call("bincount", each, "x"), FLOATS, shapes=[VECTOR], samples=2),
        )
    ),
    Op("bincount(small)", call("bincount", "small"), INTEGERS, shapes=[VECTOR], samples=4),
    Op(
        "x[permutation]=y",
        assigned(lambda xp, a: a.along(a.permutation), lambda xp, a: a.y),
        axes=each_axis,
        samples=16,
    ),
    Op(
        "x[::2]=1",
        assigned(lambda xp, a: a.along(slice(None, None, 2)), lambda xp, a: 1),
        NUMBERS,
        each_axis,
        samples=16,
    ),
]

MASKS = [
    Op("x[mask]", lambda xp, a: a.x[a.mask], samples=16),
    Op("x[sparse_mask]", lambda xp, a: a.x[a.sparse_mask], samples=16),
    Op("x[line_mask]", lambda xp, a: a.x[a.along(a.line_mask)], axes=each_axis, samples=16),
    Op("x[x>1]", lambda xp, a: a.x[a.x > 1], REALS),
    Op("x[mask]=1", assigned(lambda xp, a: a.mask, lambda xp, a: 1), NUMBERS),
    Op("x[sparse_mask]=1", assigned(lambda xp, a: a.sparse_mask, lambda xp, a: 1), NUMBERS),
    Op("x[mask]=y[mask]", assigned(lambda xp, a: a.mask, lambda xp, a: a.y[a.mask])),
    Op("nonzero", call("nonzero"), samples=16),
    Op("nonzero(mask)", call("nonzero", "mask"), ["bool"], samples=6),
    Op("nonzero(sparse_mask)", call("nonzero", "sparse_mask"), ["bool"], samples=6),
]

OPS = [*GATHERS, *SCATTERS, *MASKS]
