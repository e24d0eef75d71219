"""A peer's side of the comparison. It obeys the commands that contender.py describes.

usage: python -m comparison.peer eager|inductor|xla|reference cpu|cuda
"""

import json
import math
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from comparison.workers import open_replies
from comparison.workload import ODD_SUFFIX, ON_TENSOR_CORES

Call = Callable[[], Any]
Inputs = list[tuple[np.ndarray, list[int]]]  # the elements to repeat, and the shape to fill


class Framework(Protocol):
    description: str

    def prepare(self, workload: str, inputs: Inputs) -> Call:
        """Copies the inputs, and returns a call, not yet compiled, that ends when its results are ready."""

    def to_numpy(self, result: Any) -> np.ndarray: ...


def is_bf16(elements: np.ndarray) -> bool:
    return elements.dtype.kind == "V"


def filled(library: Any, elements: Any, shape: list[int]) -> Any:
    count = math.prod(shape)
    whole = (
        elements if len(elements) == count else library.tile(elements, (count // len(elements) + 1,))[:count]
    )
    return whole.reshape(shape)


class Torch:
    def __init__(self, device: str, *, compiled: bool = False, wide: bool = False) -> None:
        import torch

        torch.set_grad_enabled(False)
        self._device = device
        self._compiled = compiled
        self._wide = wide
        self._may_be_strided = False
        self.description = f"PyTorch {torch.__version__}"
        if device == "cuda":
            self.description += f" on {torch.cuda.get_device_name()}"
        if compiled:
            self.description = f"torch.compile for {self._instructions()}"
            torch.compile(lambda x: x.cos().max())(torch.ones(100, device=device))

    def _instructions(self) -> str:
        from torch._inductor.cpu_vec_isa import pick_vec_isa

        if self._device == "cuda":
            return "CUDA"
        if not pick_vec_isa():
            sys.exit("torch.compile finds no vector instructions here, and would run scalar code.")
        return str(pick_vec_isa())

    def _tensor(self, elements: np.ndarray) -> Any:
        import torch

        if is_bf16(elements):
            tensor = torch.tensor(elements.view(np.int16), device=self._device).view(torch.bfloat16)
        else:
            tensor = torch.tensor(elements, device=self._device)
        return tensor.double() if self._wide and tensor.is_floating_point() else tensor

    def prepare(self, workload: str, inputs: Inputs) -> Call:
        import torch

        from comparison import torch_libraries, torch_workloads

        tensors = [filled(torch, self._tensor(elements), shape) for elements, shape in inputs]
        if self._device == "cuda":
            torch.cuda.synchronize()
            torch.cuda.empty_cache()  # the contenders share the GPU's memory
        self._may_be_strided = workload in ON_TENSOR_CORES
        if workload in ON_TENSOR_CORES:
            ways = getattr(torch_libraries, workload)(*tensors)
            calls = {name: self._waiting(call) for name, call in ways.items()}
            return next(iter(calls.values())) if self._wide else fastest(workload, calls)

        function = getattr(torch_workloads, workload)
        if self._wide:
            function = getattr(torch_workloads, f"expected_{workload}", function)
        if self._compiled:
            function = torch.compile(function, dynamic=False, fullgraph=True)
        return self._waiting(partial(function, *tensors))

    def _waiting(self, start: Call) -> Call:
        import torch

        def call() -> Any:
            results = start()
            torch.cuda.synchronize()
            return results

        return start if self._device == "cpu" else call

    def to_numpy(self, result: Any) -> np.ndarray:
        import torch

        if not result.is_contiguous() and not self._may_be_strided:
            sys.exit("A result is a strided view, which spares this peer work that the others do.")
        kept = sample(result, self._device).cpu()
        if self._wide and self._device == "cuda":
            torch.cuda.empty_cache()  # Attention in f64 takes tens of gigabytes.
        return np.asarray(kept.float() if kept.dtype == torch.bfloat16 else kept)


class Jax:
    def __init__(self, device: str) -> None:
        import jax

        if device == "cuda":  # it would multiply in TF32, which neither PyTorch nor plait does
            jax.config.update("jax_default_matmul_precision", "highest")
        self._device = device
        self.description = f"JAX {jax.__version__}"
        jax.jit(lambda x: jax.numpy.cos(x).max())(np.ones(100, np.float32)).block_until_ready()

    def _array(self, elements: np.ndarray) -> Any:
        import jax.numpy as jnp

        return jnp.array(elements.view(jnp.bfloat16) if is_bf16(elements) else elements)

    def prepare(self, workload: str, inputs: Inputs) -> Call:
        import jax

        from comparison import jax_workloads

        function = jax.jit(getattr(jax_workloads, workload))
        # Otherwise JAX narrows every input to 32 bits, which suits indices.
        jax.config.update("jax_enable_x64", any(elements.dtype == np.float64 for elements, _ in inputs))
        arrays = jax.block_until_ready(
            [filled(jax.numpy, self._array(elements), shape) for elements, shape in inputs]
        )
        return lambda: jax.block_until_ready(function(*arrays))

    def to_numpy(self, result: Any) -> np.ndarray:
        kept = np.asarray(sample(result, self._device))
        return kept.astype(np.float32) if kept.dtype.name == "bfloat16" else kept


def sample(result: Any, device: str) -> Any:
    return result if device == "cpu" else result.reshape(-1)[:: math.prod(result.shape) >> 20 | 1]


def gpu_copy_rate() -> float:
    import torch

    source = torch.randn(1 << 28, device="cuda")
    target = torch.empty_like(source)
    copies = 20

    def copy() -> None:
        for _ in range(copies):
            target.copy_(source)
        torch.cuda.synchronize()

    return float(2 * source.nbytes * copies / median_seconds(copy, 0))


# Each imports its framework when it is chosen, so that a process holds one thread pool.
FRAMEWORKS: dict[str, Callable[[str], Framework]] = {
    "eager": Torch,
    "inductor": partial(Torch, compiled=True),
    "xla": Jax,
    "reference": partial(Torch, wide=True),
}

WARM_UPS = 3
FEWEST_CALLS = 5
TRIAL_SECONDS = 0.05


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


def least_seconds(call: Call, budget: float, fewest_calls: int = FEWEST_CALLS) -> float:
    times: list[float] = []
    while len(times) < fewest_calls or sum(times) < budget:
        times.append(seconds_of(call))
    return min(times)


def fastest(workload: str, ways: dict[str, Call]) -> Call:
    """Of those that this device and this release of PyTorch have. The first is always among them."""
    seconds: dict[str, float] = {}
    for name, call in ways.items():
        try:
            with warnings.catch_warnings(record=True):  # They say why a back end does not apply.
                seconds[name] = median_seconds(call, TRIAL_SECONDS)
        except RuntimeError:
            if not seconds:
                raise
    best = min(seconds, key=seconds.__getitem__)
    print(f"{workload}: PyTorch is fastest with {best}, of {len(seconds)} that ran", file=sys.stderr)
    return ways[best]


def load_inputs() -> Inputs:
    shapes = json.loads(Path("shapes.json").read_text())
    return [(np.load(f"input{index}.npy"), shape) for index, shape in enumerate(shapes)]


def save(stem: str, results: Any, framework: Framework) -> int:
    arrays = results if isinstance(results, tuple) else (results,)
    for index, array in enumerate(arrays):
        np.save(f"{stem}{index}.npy", framework.to_numpy(array))
    return len(arrays)


def serve(start: Callable[[str], Framework], device: str) -> None:
    replies = open_replies()
    framework = start(device)
    print(framework.description, file=replies)
    for line in sys.stdin:
        match line.split():
            case ["load", workload]:
                call = framework.prepare(workload.removesuffix(ODD_SUFFIX), load_inputs())
                print(seconds_of(call), file=replies)
            case ["time", budget]:
                print(median_seconds(call, float(budget)), file=replies)
            case ["least", budget]:
                print(least_seconds(call, float(budget), fewest_calls=1), file=replies)
            case ["save", stem]:
                print(save(stem, call(), framework), file=replies)
            case ["copy"]:
                print(gpu_copy_rate(), file=replies)
            case _:
                sys.exit(f"unknown command {line}")


if __name__ == "__main__":
    serve(FRAMEWORKS[sys.argv[1]], sys.argv[2])
