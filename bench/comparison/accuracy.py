"""How far a contender's results are from the reference's, and how far they may be."""

import math

import numpy as np

from comparison.workload import ATTENTION, CONVOLUTIONS, Workload

TOLERANCES_OF_PROGRAMS = {
    # Five standard errors of the estimate. Leaving out the discount would give three times as much.
    "monte_carlo": 7e-3,
    # Eight roundings to bf16: JAX rounds each step of its sigmoid too.
    "swiglu_bf16": 8 * 2**-8,
    "stencil_3d": 1e-13,
    "blur_u8": 0,
    "hash_buckets": 0,
    # The weights are rounded to bf16, and a causal result's first rows are far above its typical element.
    **dict.fromkeys(ATTENTION, 0.25),
    **dict.fromkeys(CONVOLUTIONS, 2 * 2**-8),
    "sort": 0,
    "argsort": 0,
    "scatter_counts": 0,
    "gpt2_decoding": 1e-4,
}


def tolerance(workload: Workload, contender: str) -> float:
    # The others need only show that they compute the same thing: their sums and math may be rougher.
    return TOLERANCES_OF_PROGRAMS.get(workload.program, 2e-5 if contender == "plait" else 1e-3)


def error(actual: np.ndarray, expected: np.ndarray) -> float:
    """The worst error, relative to the element plus the typical element. For integers, the share wrong."""
    if actual.shape != expected.shape or actual.dtype.kind != expected.dtype.kind:
        return math.inf
    if expected.dtype.kind != "f":
        return float(np.mean(actual != expected))
    scale = np.abs(expected) + np.sqrt(np.mean(np.square(expected)))
    worst = float(np.max(np.abs(actual - expected) / scale))
    return math.inf if math.isnan(worst) else worst


def worst_error(actual: list[np.ndarray], expected: list[np.ndarray]) -> float:
    return max(map(error, actual, expected)) if len(actual) == len(expected) else math.inf
