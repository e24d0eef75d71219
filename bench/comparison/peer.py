"""A peer's side of the comparison. It obeys the commands that contender.py describes.

usage: python -m comparison.peer eager|inductor|xla|reference
"""

import itertools
import os
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np

Call = Callable[[], Any]


class Framework(Protocol):
    description: str

    def prepare(self, workload: str, inputs: list[np.ndarray]) -> Call:
        """Copies the inputs, and returns a call, not yet compiled, that ends when its results are ready."""


class Torch:
    def __init__(self, *, compiled: bool = False, wide: bool = False) -> None:
        import torch

        torch.set_grad_enabled(False)
        self._compiled = compiled
        self._dtype = torch.float64 if wide else torch.float32
        self.description = f"PyTorch {torch.__version__}"
        if compiled:
            from torch._inductor.cpu_vec_isa import pick_vec_isa

            if not pick_vec_isa():
                sys.exit("torch.compile finds no vector instructions here, and would run scalar code.")
            self.description = f"torch.compile for {pick_vec_isa()}"
            torch.compile(lambda x: x.cos().max())(torch.ones(100))

    def prepare(self, workload: str, inputs: list[np.ndarray]) -> Call:
        import torch

        from comparison import torch_workloads

        function = getattr(torch_workloads, workload)
        if self._compiled:
            function = torch.compile(function, dynamic=False, fullgraph=True)
        return partial(function, *(torch.tensor(array, dtype=self._dtype) for array in inputs))


class Jax:
    def __init__(self) -> None:
        import jax

        self.description = f"JAX {jax.__version__}"
        jax.jit(lambda x: jax.numpy.cos(x).max())(np.ones(100, np.float32)).block_until_ready()

    def prepare(self, workload: str, inputs: list[np.ndarray]) -> Call:
        import jax

        from comparison import jax_workloads

        function = jax.jit(getattr(jax_workloads, workload))
        arrays = jax.block_until_ready([jax.numpy.array(array) for array in inputs])
        return lambda: jax.block_until_ready(function(*arrays))


# Each imports its framework when it is chosen, so that a process holds one thread pool.
FRAMEWORKS: dict[str, Callable[[], Framework]] = {
    "eager": Torch,
    "inductor": partial(Torch, compiled=True),
    "xla": Jax,
    "reference": partial(Torch, wide=True),
}

WARM_UPS = 3
FEWEST_CALLS = 5


def seconds_of(call: Call) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def median_seconds(call: Call, budget: float) -> float:
    for _ in range(WARM_UPS):
        call()
    times: list[float] = []
    while len(times) < FEWEST_CALLS or budget > 0:
        times.append(seconds_of(call))
        budget -= times[-1]
    return statistics.median_high(times)


def load_inputs() -> list[np.ndarray]:
    files = (Path(f"input{index}.npy") for index in itertools.count())
    return [np.load(file) for file in itertools.takewhile(Path.exists, files)]


def save(stem: str, results: Any) -> int:
    arrays = [np.asarray(result) for result in (results if isinstance(results, tuple) else (results,))]
    for index, array in enumerate(arrays):
        if not array.flags.c_contiguous:
            sys.exit("A result is a strided view, which spares this peer work that the others do.")
        np.save(f"{stem}{index}.npy", array)
    return len(arrays)


def main(name: str) -> None:
    # Whatever the frameworks print must not be taken for a reply.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    framework = FRAMEWORKS[name]()
    print(framework.description, file=replies)
    for line in sys.stdin:
        match line.split():
            case ["load", workload]:
                call = framework.prepare(workload, load_inputs())
                print(seconds_of(call), file=replies)
            case ["time", budget]:
                print(median_seconds(call, float(budget)), file=replies)
            case ["save", stem]:
                print(save(stem, call()), file=replies)
            case _:
                sys.exit(f"unknown command {line}")


if __name__ == "__main__":
    main(sys.argv[1])
