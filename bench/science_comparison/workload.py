"""What a benchmark of one scientific routine consists of."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from comparison.peer import Call

# Takes the inputs, and returns a call that ends when its results, an array or a tuple of them, are ready. It
# runs in a process of its own, and imports its own library there.
Prepare = Callable[..., Call]
Arrays = tuple[np.ndarray, ...]


@dataclass(frozen=True)
class Workload:
    name: str
    inputs: Callable[[], Arrays]  # the same at every call
    contenders: Mapping[str, Prepare]  # "plait", and its peers
    error: Callable[[Arrays, Arrays], float]  # of the results, which come after the inputs
    tolerance: float


def relative_error(result: np.ndarray, reference: np.ndarray) -> float:
    if result.shape != reference.shape:
        return np.inf
    return float(np.abs(result - reference).max() / np.abs(reference).max())


def as_tuple(results: Any) -> tuple[Any, ...]:
    return tuple(results) if isinstance(results, tuple | list) else (results,)


def in_plait(function: Callable[..., Any]) -> Prepare:
    """The function takes the module, and then tensors. It is called eagerly."""

    def prepare(*inputs: np.ndarray) -> Call:
        import plait as pl

        tensors = [pl.asarray(each).eval() for each in inputs]
        pl.cos(pl.randn(10_000)).max().eval()  # so that the first call is not charged for starting LLVM

        def call() -> tuple[Any, ...]:
            results = as_tuple(function(pl, *tensors))
            pl.eval(*results)
            return results

        return call

    return prepare


def in_jax(function: Callable[..., Any]) -> Prepare:
    """The function takes jax.numpy, and then arrays. It is compiled."""

    def prepare(*inputs: np.ndarray) -> Call:
        import jax

        jax.config.update("jax_enable_x64", True)
        arrays = [jax.numpy.asarray(each) for each in inputs]
        compiled = jax.jit(lambda *given: function(jax.numpy, *given))
        return lambda: jax.block_until_ready(compiled(*arrays))

    return prepare


def in_numpy(function: Callable[..., Any]) -> Prepare:
    """The function takes numpy, and then arrays."""
    return lambda *inputs: lambda: function(np, *inputs)
