"""A contender's side, for one workload. It saves its results, and prints the seconds that it took
to prepare and make its first call. Then it answers each line of input with a number:

time SECONDS   replies with the least seconds of a call, out of as many as fit the time
memory         replies with the most bytes that a call adds to those resident, its results included
profile        prints the times of plait's kernels to standard error, and replies with their number

usage: python -m network_comparison.worker CONTENDER WORKLOAD
"""

import ctypes
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

from comparison.machine import resident_bytes
from comparison.peer import FEWEST_CALLS, Call, least_seconds
from comparison.workers import open_replies
from network_comparison.catalog import WORKLOADS
from network_comparison.workload import INPUTS, RESULTS, is_plait, load_arrays
from science_comparison.workload import as_tuple


def as_f64(result: Any) -> np.ndarray:
    """NumPy has no bf16, so each library converts its own. Every dtype here fits f64 exactly."""
    return np.asarray(result.double() if hasattr(result, "double") else result.astype("float64"))


def first_call(contender: str, name: str) -> tuple[Call, float]:
    inputs = load_arrays(Path(INPUTS))
    start = time.perf_counter()
    call = WORKLOADS[name].contenders[contender](*inputs)
    results = call()
    seconds = time.perf_counter() - start
    np.savez(RESULTS, *map(as_f64, as_tuple(results)))
    return call, seconds


def peak_bytes(contender: str, call: Call) -> int:
    """Memory that earlier calls left for reuse goes back to the system first, so that it counts again."""
    if is_plait(contender):
        import plait as pl

        pl.release_memory()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = resident_bytes("self")
    call()
    return resident_bytes("self", peak=True) - before


def profile(call: Call) -> int:
    import plait as pl

    with pl.Profiler() as profiler:
        for _ in range(FEWEST_CALLS):
            call()
    print(profiler.table(), file=sys.stderr)
    return len(profiler.kernels())


def main(contender: str, name: str) -> None:
    replies = open_replies()
    call, first_seconds = first_call(contender, name)
    print(first_seconds, file=replies)
    for line in sys.stdin:
        match line.split():
            case ["time", budget]:
                print(least_seconds(call, float(budget)), file=replies)
            case ["memory"]:
                print(peak_bytes(contender, call), file=replies)
            case ["profile"]:
                print(profile(call), file=replies)
            case _:
                sys.exit(f"unknown command {line}")


if __name__ == "__main__":
    main(*sys.argv[1:])
