"""A peer's side of the comparison. It obeys the commands that comparison/contender.py describes.

usage: python -m program_comparison.peer xla|numpy cpu
"""

import sys
from functools import partial
from typing import Any

import numpy as np
import scipy

from comparison import peer
from program_comparison.catalog import PROGRAMS


class Jax(peer.Jax):
    def prepare(self, workload: str, inputs: peer.Inputs) -> peer.Call:
        import jax

        program = PROGRAMS[workload]
        jax.config.update("jax_enable_x64", True)
        function = jax.jit(partial(program.in_jax or program.function, jax.numpy))
        arrays = jax.block_until_ready(
            [jax.numpy.array(elements.reshape(shape)) for elements, shape in inputs]
        )
        return lambda: jax.block_until_ready(function(*arrays))


class NumPy:
    def __init__(self, device: str) -> None:
        self.description = f"NumPy {np.__version__} with SciPy {scipy.__version__}"

    def prepare(self, workload: str, inputs: peer.Inputs) -> peer.Call:
        return partial(
            PROGRAMS[workload].function, np, *(elements.reshape(shape) for elements, shape in inputs)
        )

    def to_numpy(self, result: Any) -> np.ndarray:
        return np.asarray(result)


if __name__ == "__main__":
    peer.serve(Jax if sys.argv[1] == "xla" else NumPy, sys.argv[2])
