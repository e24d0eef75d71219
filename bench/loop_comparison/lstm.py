"""Times a step of training an LSTM over 100 steps, beside PyTorch's Python loop and its fused nn.LSTM.

usage: python -m loop_comparison.lstm CONTENDER BATCH INPUTS HIDDEN

That runs one contender: it writes the weights' gradients of its first step to result.npy, and then
answers each line `time SECONDS` with the least seconds of a step.
"""

import os
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from comparison.contender import Contender, ContenderError
from comparison.lineup import environment_for
from comparison.peer import least_seconds
from comparison.report import header, line

STEPS = 100
RATE = 0.01
SIZES = ((32, 32, 128), (64, 128, 256), (32, 512, 512))  # the batch, the inputs and the hidden units
TURN_SECONDS = 0.3
TOLERANCE = 1e-4

# It updates the weights, and returns their gradients.
TrainingStep = Callable[[], list[Any]]


def make_arrays(batch: int, inputs: int, hidden: int) -> list[np.ndarray]:
    """The sequences, their targets, and the three weights, which are laid out as PyTorch's."""
    random = np.random.default_rng(0)
    data = [random.standard_normal((STEPS, batch, width)) for width in (inputs, hidden)]
    shapes = ((4 * hidden, inputs), (4 * hidden, hidden), (4 * hidden,))
    weights = [random.uniform(-1, 1, shape) / np.sqrt(hidden) for shape in shapes]
    return [each.astype(np.float32) for each in data + weights]


def cell(xp: Any, weights: list[Any], state: tuple[Any, Any], x: Any) -> tuple[tuple[Any, Any], Any]:
    h, c = state
    gates = x @ weights[0].T + h @ weights[1].T + weights[2]
    i, f, g, o = (gates[:, k * h.shape[1] : (k + 1) * h.shape[1]] for k in range(4))
    c = xp.sigmoid(f) * c + xp.sigmoid(i) * xp.tanh(g)
    h = xp.sigmoid(o) * xp.tanh(c)
    return (h, c), h


def in_plait(arrays: list[np.ndarray]) -> TrainingStep:
    import plait as pl

    xs, targets, *weights = (pl.asarray(each, copy=True).eval() for each in arrays)

    def loss(weights: list[Any]) -> Any:
        zeros = pl.zeros_like(targets[0])
        return pl.square(pl.scan(partial(cell, pl, weights), (zeros, zeros), xs)[1] - targets).mean()

    def step() -> list[Any]:
        value, gradients = pl.value_and_grad(loss)(weights)
        for weight, gradient in zip(weights, gradients, strict=True):
            weight -= RATE * gradient
        pl.eval(value, *weights, *gradients)
        return list(gradients)

    return step


def in_torch(arrays: list[np.ndarray], *, is_fused: bool) -> TrainingStep:
    import torch

    xs, targets, *weights = map(torch.tensor, arrays)
    module = torch.nn.LSTM(xs.shape[-1], targets.shape[-1])
    module.weight_ih_l0, module.weight_hh_l0, module.bias_ih_l0 = weights = list(
        map(torch.nn.Parameter, weights)
    )
    module.bias_hh_l0 = torch.nn.Parameter(torch.zeros_like(weights[2]), requires_grad=False)

    def by_loop() -> Any:
        state, outputs = (torch.zeros_like(targets[0]), torch.zeros_like(targets[0])), []
        for x in xs:
            state, h = cell(torch, weights, state, x)
            outputs.append(h)
        return torch.stack(outputs)

    def step() -> list[Any]:
        loss = torch.nn.functional.mse_loss(module(xs)[0] if is_fused else by_loop(), targets)
        gradients = torch.autograd.grad(loss, weights)
        with torch.no_grad():
            for weight, gradient in zip(weights, gradients, strict=True):
                weight.sub_(gradient, alpha=RATE)
        return list(gradients)

    return step


CONTENDERS: dict[str, Callable[[list[np.ndarray]], TrainingStep]] = {
    "loop": partial(in_torch, is_fused=False),
    "fused": partial(in_torch, is_fused=True),
    "plait": in_plait,
}


def serve(contender: str, *sizes: str) -> None:
    # Whatever the libraries print must not be taken for a reply.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    step = CONTENDERS[contender](make_arrays(*map(int, sizes)))
    np.save("result.npy", np.concatenate([np.asarray(each).ravel() for each in step()]))
    print("ready", file=replies)
    for command in sys.stdin:
        print(least_seconds(step, float(command.removeprefix("time"))), file=replies)


def measure(sizes: tuple[int, int, int], folder: Path, rounds: int) -> str:
    """Returns a row of the table. Each contender's gradients must be those of PyTorch's loop."""
    least, results, processes = dict.fromkeys(CONTENDERS, np.inf), {}, []
    with ExitStack() as stack:
        for name in CONTENDERS:
            environment = environment_for("plait" if name == "plait" else "eager", "cpu", folder)
            # The process runs in another folder, where a relative path would lead nowhere.
            environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
            command = [sys.executable, "-m", "loop_comparison.lstm", name, *map(str, sizes)]
            processes.append(stack.enter_context(closing(Contender(name, command, folder, environment))))
            processes[-1].reply()
            results[name] = np.load(folder / "result.npy")
            if not np.abs(results[name] - results["loop"]).max() <= TOLERANCE * np.abs(results["loop"]).max():
                raise ContenderError(f"the LSTM's gradients in {name} differ from those of PyTorch's loop")
        for _ in range(rounds):
            for process in processes:
                least[process.name] = min(least[process.name], float(process.ask(f"time {TURN_SECONDS}")))
            processes = processes[1:] + processes[:1]
    times = [f"{1e3 * seconds:.3g}" for seconds in least.values()]
    ratios = [f"{least[name] / least['plait']:.2f}" for name in ("loop", "fused")]
    return line(" × ".join(map(str, sizes)), *times, *ratios)


def print_table(folder: Path, rounds: int) -> None:
    titles = ("PyTorch's loop ms", "`nn.LSTM` ms", "plait ms", "Loop / plait", "`nn.LSTM` / plait")
    print(header("Batch × inputs × hidden", *titles))
    for sizes in SIZES:
        print(measure(sizes, folder, rounds), flush=True)


if __name__ == "__main__":
    serve(*sys.argv[1:])
