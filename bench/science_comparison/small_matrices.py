"""Batches of small solves and inverses, beside a loop over Eigen's matrices of fixed size."""

import ctypes
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from comparison.peer import Call
from loop_comparison.building import build_with_eigen
from science_comparison.workload import Arrays, Prepare, Workload, in_plait, relative_error

COUNT = 100_000


def inputs(routine: str, size: int, dtype: str) -> Arrays:
    """The matrices are well conditioned, and each needs pivots of its own."""
    rng = np.random.default_rng(0)
    a = rng.uniform(-0.5, 0.5, (COUNT, size, size))
    a += size * np.eye(size)[rng.permuted(np.tile(np.arange(size), (COUNT, 1)), axis=1)]
    b = rng.standard_normal((COUNT, size, 1))
    return (a.astype(dtype),) if routine == "inv" else (a.astype(dtype), b.astype(dtype))


def in_eigen(symbol: str, *arrays: np.ndarray) -> Call:
    """It is given the memory for its result, which plait allocates. It uses every core."""
    function = getattr(
        ctypes.CDLL(build_with_eigen(Path(__file__).with_name("eigen_loops.cc"), Path.cwd())), symbol
    )
    result = np.zeros_like(arrays[-1])

    def call() -> np.ndarray:
        function(*(ctypes.c_void_p(each.ctypes.data) for each in (*arrays, result)), ctypes.c_int64(COUNT))
        return result

    return call


def workload(routine: str, size: int, dtype: str) -> Workload:
    def error(given: Arrays, results: Arrays) -> float:
        return relative_error(
            results[0], getattr(np.linalg, routine)(*(each.astype(float) for each in given))
        )

    contenders: dict[str, Prepare] = {
        "plait": in_plait(lambda pl, *given: getattr(pl.linalg, routine)(*given)),
        "Eigen": partial(in_eigen, f"{routine}_{size}_{dtype}"),
    }
    name = f"small_{routine}_{size}x{size}_{dtype}"
    return Workload(
        name, partial(inputs, routine, size, dtype), contenders, error, 16 * float(np.finfo(dtype).eps)
    )


WORKLOADS = [workload(*each) for each in product(("solve", "inv"), (3, 6), ("float32", "float64"))]
