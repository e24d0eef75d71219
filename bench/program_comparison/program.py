"""A whole program as the peers run it. bench/programs/ has plait's, in files of the same names."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

Arrays = tuple[np.ndarray, ...]
# Takes numpy or jax.numpy, and then the inputs. Returns an array or a tuple of them.
Function = Callable[..., Any]

# An axis without its two ends, and the same moved by one either way.
BEFORE, INNER, AFTER = slice(None, -2), slice(1, -1), slice(2, None)


@dataclass(frozen=True)
class Program:
    function: Function
    inputs: Callable[[np.random.Generator], Arrays]
    tolerance: float = 1e-9  # relative to a result's largest element
    stray_share: float = 0  # of the elements, which may miss the tolerance
    in_jax: Function | None = None  # where JAX spells it otherwise
    has_tiny_steps: bool = False

    @property
    def name(self) -> str:
        return self.function.__name__

    def agrees(self, results: Sequence[np.ndarray], reference: Sequence[np.ndarray]) -> bool:
        def is_close(actual: np.ndarray, expected: np.ndarray) -> bool:
            if actual.shape != expected.shape or actual.dtype != expected.dtype:
                return False
            wide = expected.astype(np.float64)
            is_near = np.abs(actual - wide) <= self.tolerance * np.abs(wide).max()
            return bool(np.mean(~is_near) <= self.stray_share)

        return len(results) == len(reference) and all(map(is_close, results, reference))


def iterate(xp: Any, count: int, state: Any, step: Callable[[Any], Any]) -> Any:
    """state = step(state), so many times."""
    if xp is not np:
        from jax import lax

        return lax.fori_loop(0, count, lambda _, now: step(now), state)
    for _ in range(count):
        state = step(state)
    return state


def updated(x: Any, key: Any, value: Any) -> Any:
    """x with x[key] = value. NumPy writes in place."""
    if not isinstance(x, np.ndarray):
        return x.at[key].set(value)
    x[key] = value
    return x


def along(axis: int, key: slice) -> tuple[slice, ...]:
    return (*[slice(None)] * axis, key)
