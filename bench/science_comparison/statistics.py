"""Medians, quantiles and histograms."""

from collections.abc import Callable
from typing import Any

import numpy as np

from comparison.peer import Call
from science_comparison.workload import (
    Prepare,
    Workload,
    as_tuple,
    in_jax,
    in_numpy,
    in_plait,
    relative_error,
)

QUANTILES = [0.01, 0.05, 0.5, 0.95, 0.99]
BINS = 200


def in_torch(function: Callable[..., Any]) -> Prepare:
    """The function takes torch, and then tensors."""

    def prepare(*inputs: np.ndarray) -> Call:
        import torch

        tensors = [torch.from_numpy(each) for each in inputs]
        return lambda: function(torch, *tensors)

    return prepare


def workload(
    name: str,
    shape: tuple[int, ...],
    function: Callable[..., Any],
    for_torch: Callable[..., Any],
    *,
    dtype: type = np.float32,
    tolerance: float = 1e-6,
) -> Workload:
    def contender(xp: Any, x: Any) -> Any:
        return as_tuple(function(xp, x))[0]

    return Workload(
        name,
        lambda: (np.random.default_rng(0).normal(3, 1, shape).astype(dtype),),
        {
            "plait": in_plait(contender),
            "numpy": in_numpy(contender),
            "jax": in_jax(contender),
            "torch": in_torch(for_torch),
        },
        lambda inputs, results: relative_error(results[0], np.asarray(contender(np, *inputs))),
        tolerance,
    )


def medians(rows: int, length: int) -> Workload:
    """The length is odd, since PyTorch's median takes the lower of two middle elements."""
    return workload(
        f"medians_of_{length}",
        (rows, length),
        lambda xp, x: xp.median(x, axis=1),
        lambda torch, x: torch.median(x, dim=1).values,
    )


def median(name: str, dtype: type) -> Workload:
    """The tolerance allows for PyTorch's, which takes the lower of the two middle elements."""
    return workload(
        name,
        (10**6,),
        lambda xp, x: xp.median(x),
        lambda torch, x: torch.median(x),
        dtype=dtype,
        tolerance=2e-6,
    )


WORKLOADS = [
    median("median_f32", np.float32),
    median("median_f64", np.float64),
    medians(111_111, 9),
    medians(10_000, 101),
    medians(1_000, 1_001),
    workload(
        "quantiles",
        (10**6,),
        lambda xp, x: xp.quantile(x, xp.asarray(QUANTILES)),
        lambda torch, x: torch.quantile(x, torch.tensor(QUANTILES)),
        tolerance=1e-5,
    ),
    # The libraries round the edges differently, which moves a few elements.
    workload(
        "histogram",
        (4 * 10**6,),
        lambda xp, x: xp.histogram(x, BINS),
        lambda torch, x: torch.histc(x, BINS),
        tolerance=2e-4,
    ),
]
