"""Times FFTs, factorizations and statistics beside their peers, and checks every result."""

import argparse
import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np

from comparison.contender import Contender, ContenderError
from comparison.lineup import environment_for
from comparison.workers import least_in_turns, start_worker
from science_comparison.catalog import WORKLOADS
from science_comparison.workload import Workload


def start(contender: str, workload: Workload, folder: Path) -> Contender:
    environment = environment_for(contender, "cpu", folder) | {"PLAIT_CACHE": "0"}
    return start_worker(
        contender, ["science_comparison.worker", contender, workload.name], folder, environment
    )


def check(contender: str, workload: Workload, folder: Path) -> None:
    with np.load(folder / "results.npz") as results:
        error = workload.error(workload.inputs(), tuple(results.values()))
    if not error <= workload.tolerance:
        raise ContenderError(f"{contender}'s {workload.name} errs by {error:.3g}, over {workload.tolerance}")


def row_for(workload: Workload, rounds: int) -> str:
    first: dict[str, float] = {}
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        processes = []
        for name in workload.contenders:
            processes.append(stack.enter_context(closing(start(name, workload, Path(folder)))))
            first[name] = float(processes[-1].reply())
            check(name, workload, Path(folder))
        least = least_in_turns(processes, rounds)
    own = least.pop("plait")
    peers = ", ".join(f"{name} {1e3 * seconds:.3g}" for name, seconds in least.items())
    speedup = min(least.values()) / own
    return f"| {workload.name} | {1e3 * own:.3g} | {peers} | {speedup:.2f} | {1e3 * first['plait']:.0f} |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/compare-science", description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"the start of any of {', '.join(WORKLOADS)}"
    )
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    chosen = [each for name, each in WORKLOADS.items() if name.startswith(tuple(options.names) or "")]
    if not chosen or options.rounds < 1:
        parser.error(f"there must be at least 1 round, and a workload among {', '.join(WORKLOADS)}")
    print("| Work | plait, ms | Peers, ms | Over the best peer | First call, ms |\n|---|---:|---|---:|---:|")
    try:
        for workload in chosen:
            print(row_for(workload, options.rounds), flush=True)
    except (ContenderError, OSError) as failure:
        sys.exit(f"compare-science: {failure}")


if __name__ == "__main__":
    main()
