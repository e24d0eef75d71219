"""Times loops beside plain C++ and JAX, and an LSTM's training beside PyTorch. It checks every result."""

import argparse
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing
from importlib.metadata import version
from pathlib import Path

import numpy as np

from comparison.contender import Contender, ContenderError
from comparison.lineup import environment_for
from comparison.machine import THREADS, processor
from comparison.report import header, line
from loop_comparison import lstm
from loop_comparison.building import COMPILER, build_with_eigen
from loop_comparison.programs import PROGRAMS
from loop_comparison.worker import CONTENDERS

NAMES = [*PROGRAMS, "lstm"]
TURN_SECONDS = 0.1
COLUMNS = (
    "C++ ms",
    "JAX ms",
    "Eager ms",
    "`Function` ms",
    "C++ / `Function`",
    "JAX / `Function`",
    "First ms",
    "JAX's",
)


def start(contender: str, name: str, folder: Path) -> Contender:
    environment = environment_for("plait" if contender == "function" else contender, "cpu", folder)
    environment["PLAIT_CACHE"] = "0"
    # The process runs in another folder, where a relative path would lead nowhere.
    environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
    return Contender(
        contender, [sys.executable, "-m", "loop_comparison.worker", contender, name], folder, environment
    )


def check(contender: str, name: str, result: np.ndarray, reference: np.ndarray) -> None:
    if (result.dtype, result.shape) != (reference.dtype, reference.shape):
        raise ContenderError(f"{contender}'s {name} is wrongly {result.dtype}{list(result.shape)}")
    is_right = np.abs(result - reference) <= PROGRAMS[name].tolerance * np.abs(reference).max()
    if 1 - is_right.mean() > PROGRAMS[name].outliers:
        raise ContenderError(f"{contender}'s {name} differs from that of C++ in {np.sum(~is_right)} elements")


def measure(name: str, folder: Path, rounds: int) -> str:
    """Returns a row of the table."""
    first, least, results, processes = {}, dict.fromkeys(CONTENDERS, np.inf), {}, []
    with ExitStack() as stack:
        for contender in CONTENDERS:
            processes.append(stack.enter_context(closing(start(contender, name, folder))))
            first[contender] = 1e3 * float(processes[-1].reply())
            results[contender] = np.load(folder / "result.npy")
            check(contender, name, results[contender], results["c++"])
        for _ in range(rounds):
            for process in processes:
                least[process.name] = min(
                    least[process.name], 1e3 * float(process.ask(f"time {TURN_SECONDS}"))
                )
            processes = processes[1:] + processes[:1]
    times = [f"{least[each]:.3g}" for each in ("c++", "jax", "plait", "function")]
    ratios = [f"{least[each] / least['function']:.2f}" for each in ("c++", "jax")]
    return line(name, *times, *ratios, f"{first['function']:.0f}", f"{first['jax']:.0f}")


def print_table(names: list[str], folder: Path, rounds: int) -> None:
    build_with_eigen(Path(__file__).with_name("loops.cc"), folder)
    print("\n" + header("Loop", *COLUMNS))
    for name in names:
        print(measure(name, folder, rounds), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/compare-loops", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)}")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    if not set(options.names) <= set(NAMES):
        parser.error(f"the programs must be among {', '.join(NAMES)}")
    if options.rounds < 1:
        parser.error("there must be at least 1 round")
    try:
        with tempfile.TemporaryDirectory() as folder:
            names = options.names or NAMES
            peers = ", ".join(f"{package} {version(package)}" for package in ("jax", "torch"))
            print(f"{processor()}, {THREADS} threads, {peers}, {' '.join(COMPILER)}.")
            if loops := [name for name in names if name in PROGRAMS]:
                print_table(loops, Path(folder), options.rounds)
            if "lstm" in names:
                print()
                lstm.print_table(Path(folder), options.rounds)
    except (ContenderError, OSError, subprocess.CalledProcessError) as failure:
        sys.exit(f"compare-loops: {failure}")


if __name__ == "__main__":
    main()
