"""Trains a GPT beside PyTorch eager, torch.compile and JAX. docs/figures.md describes the method."""

import argparse
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np

from comparison.contender import Contender, ContenderError
from comparison.lineup import TUNED_ALLOCATOR, environment_for
from comparison.machine import THREADS, processor
from comparison.measurement import PEERS
from comparison.report import line

STEPS, STEPS_IN_A_TURN, RATE, TOLERANCE = 50, 5, 1e-3, 1e-3
TITLES = {"plait": "plait", "eager": "PyTorch eager", "inductor": "torch.compile", "xla": "JAX"}


class Trainee:
    """A contender that has taken the first steps."""

    def __init__(self, process: Contender, options: argparse.Namespace) -> None:
        self.process = process
        self.description = process.reply()
        idle_bytes = process.resident_bytes()
        process.ask(f"load {options.layers} {options.heads} {options.width} {RATE}")
        start = time.perf_counter()
        self.losses = [float(process.ask("step"))]
        self.first_seconds = time.perf_counter() - start
        self.losses += [float(process.ask("step")) for _ in range(STEPS - 1)]
        self.peak_bytes = process.resident_bytes(peak=True) - idle_bytes
        self.turns: list[float] = []


def write_batches(folder: Path, options: argparse.Namespace) -> None:
    _, tokens = np.unique(np.frombuffer(options.text.read_bytes(), np.uint8), return_inverse=True)
    if len(tokens) <= options.context:
        sys.exit(f"compare-training: {options.text} must be longer than the context")
    starts = np.random.default_rng(0).integers(len(tokens) - options.context, size=(STEPS, options.batch, 1))
    np.save(folder / "batches.npy", tokens[starts + np.arange(options.context + 1)])


def compare(options: argparse.Namespace, folder: Path, stack: ExitStack) -> dict[str, Trainee]:
    def enter(name: str, *, tuned: bool = True) -> Trainee:
        print(f"compare-training: {TITLES[name]}", file=sys.stderr)
        peer = [sys.executable, "-m", "training_comparison.peer", name]
        command = [str(options.plait.resolve())] if name == "plait" else peer
        environment = environment_for(name, "cpu", folder)
        if not tuned:
            environment = {key: value for key, value in environment.items() if key not in TUNED_ALLOCATOR}
        return Trainee(stack.enter_context(closing(Contender(name, command, folder, environment))), options)

    write_batches(folder, options)
    trainees = {name: enter(name) for name in ("plait", *options.peers)}
    # The allocator that makes eager fast may also make it large, so it is charged the less of the two.
    trainees["eager"].peak_bytes = min(trainees["eager"].peak_bytes, enter("eager", tuned=False).peak_bytes)

    order = list(trainees.values())
    for _ in range(options.rounds):
        for trainee in order:
            trainee.turns.append(float(trainee.process.ask(f"time {STEPS_IN_A_TURN}")))
        order.append(order.pop(0))
    if options.profile:
        trainees["plait"].process.ask("profile 10")
    return trainees


def report(trainees: dict[str, Trainee], options: argparse.Namespace) -> None:
    plait, eager = trainees["plait"], trainees["eager"]
    versions = ", ".join(trainees[name].description for name in options.peers)
    print(f"{processor()}, {THREADS} threads; {versions}.")
    print(
        f"{options.layers} layers, {options.heads} heads, width {options.width}, context {options.context}, "
        f"batch {options.batch}. In {STEPS} steps the loss goes "
        f"from {plait.losses[0]:.3f} to {plait.losses[-1]:.3f}.\n"
    )
    print(line("", "Step ms", "Over plait's", "Peak MB over idle", "First step s", "Loss from eager's"))
    print(line("---", *["---:"] * 5))
    # Unlike Python's max, NumPy's keeps a NaN.
    errors = {name: np.abs(np.subtract(each.losses, eager.losses)).max() for name, each in trainees.items()}
    for name, each in trainees.items():
        seconds = statistics.median(each.turns)
        times = (f"{1e3 * seconds:.1f}", f"{seconds / statistics.median(plait.turns):.2f}")
        others = (f"{each.peak_bytes / 1e6:.0f}", f"{each.first_seconds:.1f}", f"{errors[name]:.1e}")
        print(line(TITLES[name], *times, *others))
    if strays := [TITLES[name] for name, error in errors.items() if not error <= TOLERANCE]:
        sys.exit(f"compare-training: the loss of {' and '.join(strays)} is not within {TOLERANCE} of eager's")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/compare-training", description=__doc__)
    parser.add_argument("--plait", type=Path, required=True, help="the program plait_training_contender")
    parser.add_argument("--text", type=Path, required=True)
    parser.add_argument("--peers", type=lambda names: names.split(","), default=PEERS)
    parser.add_argument("--profile", action="store_true", help="print the kernels of ten of plait's steps")
    counts = {"rounds": 7, "layers": 4, "heads": 4, "width": 128, "context": 128, "batch": 16}
    for name, default in counts.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    if min(getattr(options, name) for name in counts) < 1 or options.width % options.heads:
        parser.error("each count must be at least 1, and the width a multiple of the heads")
    if not {"eager"} <= set(options.peers) <= set(PEERS):
        parser.error(f"the peers must be among {', '.join(PEERS)}, and include eager")
    return options


def main() -> None:
    options = parse_options()
    try:
        with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
            report(compare(options, Path(folder), stack), options)
    except (ContenderError, OSError) as failure:
        sys.exit(f"compare-training: {failure}")


if __name__ == "__main__":
    main()
