"""Factorizations of one large matrix of doubles, beside SciPy. Each is checked by its residual."""

from collections.abc import Callable
from typing import Any

import numpy as np

from comparison.peer import Call
from science_comparison.workload import Arrays, Prepare, Workload, in_plait, relative_error

ORDER = 1024


def general() -> Arrays:
    return (np.random.default_rng(0).standard_normal((ORDER, ORDER)),)


def system() -> Arrays:
    return (*general(), np.random.default_rng(1).standard_normal(ORDER))


def positive_definite() -> Arrays:
    (a,) = general()
    return (a + a.T + 4 * np.sqrt(ORDER) * np.eye(ORDER),)


def in_scipy(function: Callable[..., Any]) -> Prepare:
    """The function takes scipy.linalg, and then arrays."""

    def prepare(*inputs: np.ndarray) -> Call:
        import scipy.linalg

        return lambda: function(scipy.linalg, *inputs)

    return prepare


def cholesky_error(inputs: Arrays, results: Arrays) -> float:
    lower = np.tril(results[0])
    return max(relative_error(lower @ lower.T, inputs[0]), relative_error(results[0], lower))


def solve_error(inputs: Arrays, results: Arrays) -> float:
    (a, b), (x,) = inputs, results
    return float(np.abs(a @ x - b).max() / (np.abs(a) @ np.abs(x)).max())


def departure_from_orthogonal(q: np.ndarray) -> float:
    return relative_error(q.T @ q, np.eye(ORDER))


def eigh_error(inputs: Arrays, results: Arrays) -> float:
    w, v = results
    return max(relative_error(v * w @ v.T, inputs[0]), departure_from_orthogonal(v))


def svd_error(inputs: Arrays, results: Arrays) -> float:
    u, s, vh = results
    return max(relative_error(u * s @ vh, inputs[0]), *map(departure_from_orthogonal, (u, vh)))


# SciPy gets its fastest options: no check of the input, no search for structure, and plait's driver.
WORKLOADS = [
    Workload(
        "cholesky_1024",
        positive_definite,
        {
            "plait": in_plait(lambda pl, a: pl.linalg.cholesky(a)),
            "scipy": in_scipy(lambda la, a: la.cholesky(a, lower=True, check_finite=False)),
        },
        cholesky_error,
        1e-12,
    ),
    Workload(
        "solve_1024",
        system,
        {
            "plait": in_plait(lambda pl, a, b: pl.linalg.solve(a, b)),
            "scipy": in_scipy(
                lambda la, a, b: la.lu_solve(la.lu_factor(a, check_finite=False), b, check_finite=False)
            ),
        },
        solve_error,
        1e-12,
    ),
    Workload(
        "eigh_1024",
        positive_definite,
        {
            "plait": in_plait(lambda pl, a: pl.linalg.eigh(a)),
            "scipy": in_scipy(lambda la, a: la.eigh(a, driver="evd", check_finite=False)),
        },
        eigh_error,
        1e-11,
    ),
    Workload(
        "svd_1024",
        general,
        {
            "plait": in_plait(lambda pl, a: pl.linalg.svd(a)),
            "scipy": in_scipy(lambda la, a: la.svd(a, check_finite=False)),
        },
        svd_error,
        1e-11,
    ),
]
