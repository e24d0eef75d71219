"""Times whole programs in C++ beside jax.jit and NumPy, and checks every result against NumPy's."""

import argparse
import json
import sys
import tempfile
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from comparison.contender import ContenderError
from comparison.lineup import Lineup
from comparison.machine import THREADS, processor
from comparison.rounds import results
from comparison.workers import least_in_turns
from program_comparison.catalog import PROGRAMS
from program_comparison.program import Program

CONTENDERS = ["plait", "xla", "numpy"]
PLAIN_SUFFIX = "/plain"
HEADER = """\
| Program | plait ms | JAX ms | NumPy ms | Ratio | First call ms | Over JAX's | Launches |
|---|--:|--:|--:|--:|--:|--:|--:|"""


@dataclass(frozen=True)
class Row:
    name: str
    seconds: dict[str, float]
    first_seconds: dict[str, float]
    launches: int
    wrong: list[str]  # the contenders whose results are not NumPy's

    @property
    def ratio(self) -> float:
        return min(self.seconds["xla"], self.seconds["numpy"]) / self.seconds["plait"]

    @property
    def first_ratio(self) -> float:
        return self.first_seconds["plait"] / self.first_seconds["xla"]

    def __str__(self) -> str:
        times = " | ".join(f"{1e3 * self.seconds[name]:.3f}" for name in CONTENDERS)
        first = f"{1e3 * self.first_seconds['plait']:.0f} | {self.first_ratio:.2f}"
        return f"| `{self.name}` | {times} | {self.ratio:.2f} | {first} | {self.launches} |"


def write_inputs(program: Program, folder: Path) -> None:
    inputs = program.inputs(np.random.default_rng(0))
    for index, each in enumerate(inputs):
        np.save(folder / f"input{index}.npy", each.ravel())
    (folder / "shapes.json").write_text(json.dumps([each.shape for each in inputs]))


def measure(program: Program, lineup: Lineup, rounds: int, suffix: str) -> Row:
    write_inputs(program, lineup.folder)
    lineup.forget_plans()
    workloads = dict.fromkeys(CONTENDERS, program.name) | {"plait": program.name + suffix}
    first = {name: float(lineup[name].ask(f"load {workload}")) for name, workload in workloads.items()}
    seconds = least_in_turns([lineup[name] for name in CONTENDERS], rounds, "least")
    launches = int(lineup["plait"].ask("footprint").split()[0])
    reference = results(lineup, "numpy")
    wrong = [name for name in ("plait", "xla") if not program.agrees(results(lineup, name), reference)]
    return Row(program.name, seconds, first, launches, wrong)


def compare(chosen: list[Program], lineup: Lineup, rounds: int, suffix: str) -> list[Row]:
    lineup.start(CONTENDERS)
    peers = f"{lineup.describe('xla')} and {lineup.describe('numpy')}"
    print(f"{THREADS} threads of {processor()}, beside {peers}.\n\n{HEADER}")
    rows = []
    for program in chosen:
        rows.append(measure(program, lineup, rounds, suffix))
        print(rows[-1], flush=True)
    ratio, first_ratio = (
        geometric_mean(row.ratio for row in rows),
        geometric_mean(row.first_ratio for row in rows),
    )
    print(f"| Geometric mean | | | | {ratio:.2f} | | {first_ratio:.2f} | |")
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/compare-programs", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="PROGRAM")
    parser.add_argument("--plait", type=Path, required=True, help="the program plait_contender")
    parser.add_argument("--plain-loops", action="store_true")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    known = [name for name, each in PROGRAMS.items() if not (options.plain_loops and each.has_tiny_steps)]
    if options.rounds < 1 or not set(options.names) <= set(known):
        parser.error(f"there must be at least 1 round, and the programs are {', '.join(known)}")
    chosen = [PROGRAMS[name] for name in options.names or known]
    try:
        with (
            tempfile.TemporaryDirectory() as folder,
            closing(Lineup(options.plait, "cpu", Path(folder), "program_comparison.peer")) as lineup,
        ):
            rows = compare(chosen, lineup, options.rounds, PLAIN_SUFFIX if options.plain_loops else "")
    except (ContenderError, OSError) as failure:
        sys.exit(f"compare-programs: {failure}")
    if wrong := [f"{row.name} in {name}" for row in rows for name in row.wrong]:
        sys.exit(f"compare-programs: these differ from NumPy: {', '.join(wrong)}")


if __name__ == "__main__":
    main()
