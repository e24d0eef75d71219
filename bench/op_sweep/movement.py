"""Ops that move elements: copies of views, joins, pads, repeats and windows."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from op_sweep.op import FLOATS, REALS, Op, call, each_axis
from op_sweep.operands import MATRICES, SQUARE, Operands


def widths(a: Operands) -> list[tuple[int, int]]:
    return [(2, 2) if axis == a.axis else (0, 0) for axis in range(len(a.shape))]


def padded(mode: str) -> Op:
    return Op(f"pad({mode})", lambda xp, a: xp.pad(a.x, widths(a), mode=mode), axes=each_axis, samples=16)


def pool(name: str, rank: int, window: int, stride: int) -> Op:
    """NumPy combines a strided slice for each tap, which is faster than reducing a view of the windows."""
    ufunc: Callable[[Any, Any], Any] = np.maximum if name == "max" else np.add

    def in_numpy(xp: Any, a: Operands) -> Any:
        x = a.x
        for axis in range(2 - rank, 2):
            last = x.shape[axis] - window
            taps = [(*[slice(None)] * axis, slice(tap, last + tap + 1, stride)) for tap in range(window)]
            x = reduce(ufunc, [x[each] for each in taps])
        return x if name == "max" else x / window**rank

    return Op(
        f"{name}_pool{rank}d({window},{stride})",
        lambda xp, a: getattr(xp, f"{name}_pool{rank}d")(a.x[None], window, stride)[0],
        REALS if name == "max" else FLOATS,
        in_numpy=in_numpy,
        shapes=MATRICES,
    )


def doubled(xp: Any, a: Operands) -> Any:
    return xp.interpolate(a.x[None, None], scale_factor=2.0)[0, 0]


def filtered(xp: Any, a: Operands) -> Any:
    rows, columns = (length - 2 for length in a.shape)
    return sum(a.y[i, j] * a.x[i : i + rows, j : j + columns] for i in range(3) for j in range(3))


VIEWS = [
    Op("copy", lambda xp, a: a.x.copy(), samples=48),
    Op("transpose", call("transpose"), shapes=MATRICES, samples=0, is_central=True),
    Op("flip", call("flip"), axes=each_axis, samples=8, is_central=True),
    Op("flatten", lambda xp, a: a.x.flatten(), shapes=MATRICES),
    Op("x[::2]", lambda xp, a: a.x[a.along(slice(None, None, 2))], axes=each_axis, samples=22),
    Op("x[::3]", lambda xp, a: a.x[a.along(slice(None, None, 3))], axes=each_axis, samples=16),
    Op("x[1:]", lambda xp, a: a.x[a.along(slice(1, None))], axes=each_axis, samples=22),
    Op("split", lambda xp, a: xp.split(a.x, [1, a.length // 2 + 1], a.axis), axes=each_axis),
    Op("unstack", lambda xp, a: xp.unstack(a.x, axis=1), shapes=MATRICES[:1]),
    Op("diagonal", call("diagonal"), shapes=[SQUARE], samples=2),
    Op("permute_dims", lambda xp, a: xp.permute_dims(a.x.reshape(100, 100, 100), (2, 0, 1)), shapes=[SQUARE]),
    Op(
        "unfold",
        lambda xp, a: xp.unfold(a.x, a.axis, 3),
        axes=each_axis,
        in_numpy=lambda xp, a: sliding_window_view(a.x, 3, a.axis),
        samples=11,
    ),
]

JOINS = [
    Op("concat", lambda xp, a: xp.concat([a.x, a.y], axis=a.axis), axes=each_axis, samples=44),
    Op(
        "concat(12)",
        lambda xp, a: xp.concat([a.x[a.along(slice(a.length // 12 + 1))]] * 12, axis=a.axis),
        axes=each_axis,
    ),
    Op("stack", lambda xp, a: xp.stack([a.x, a.y], axis=a.axis), axes=each_axis, samples=16),
    Op("stack(last)", lambda xp, a: xp.stack([a.x, a.y, a.x], axis=-1), samples=16),
    Op("roll", lambda xp, a: xp.roll(a.x, 1, a.axis), axes=each_axis, samples=44),
    Op("roll(flat)", lambda xp, a: xp.roll(a.x, 12345)),
    Op("fftshift", lambda xp, a: xp.fft.fftshift(a.x)),
    Op(
        "tile",
        lambda xp, a: xp.tile(a.x, [1 + (axis == a.axis) for axis in range(a.x.ndim)]),
        axes=each_axis,
        samples=22,
    ),
    Op("repeat", lambda xp, a: xp.repeat(a.x, 3, a.axis), axes=each_axis, samples=22),
    Op("repeat(counts)", call("repeat", "x", "counts"), axes=each_axis, samples=16),
    *map(padded, ("constant", "edge", "reflect", "wrap")),
]

WINDOWS = [
    *(pool(name, rank, *sizes) for name in ("max", "avg") for rank in (1, 2) for sizes in ((2, 2), (3, 1))),
    Op(
        "interpolate",
        doubled,
        FLOATS,
        in_numpy=lambda xp, a: a.x.repeat(2, 1).repeat(2, 0),
        shapes=MATRICES,
        samples=3,
    ),
    Op(
        "conv2d",
        lambda xp, a: xp.conv2d(a.x[None, None], a.y[None, None, :3, :3])[0, 0],
        FLOATS,
        in_numpy=filtered,
        shapes=MATRICES,
        samples=5,
    ),
]

OPS = [*VIEWS, *JOINS, *WINDOWS]
