"""Measures one workload: the contenders and the machine's limits take turns, and the results are checked."""

from dataclasses import dataclass
from statistics import median

import numpy as np

from comparison.accuracy import worst_error
from comparison.lineup import Lineup
from comparison.machine import last_level_cache_bytes
from comparison.measurement import Measurement
from comparison.workload import COMPUTE_BOUND, ON_TENSOR_CORES, Workload

EXTRAS = ("fast_math", "cached", "one_thread", "limits")
CPU_EXTRAS = ("one_thread", "limits")
MOST_CACHED_STARTS = 3


@dataclass(frozen=True)
class Method:
    peers: list[str]
    extras: list[str]
    rounds: int
    seconds: float

    def timed(self, workload: Workload) -> list[str]:
        variants = ("fast_math", "one_thread") if workload.program in COMPUTE_BOUND else ("fast_math",)
        peers = self.peers
        if workload.program in ON_TENSOR_CORES:
            peers = list(dict.fromkeys("eager" if name == "inductor" else name for name in peers))
        return ["plait", *(name for name in variants if name in self.extras), *peers]


def results(lineup: Lineup, name: str) -> list[np.ndarray]:
    count = int(lineup[name].ask("save result"))
    return [np.load(lineup.folder / f"result{index}.npy") for index in range(count)]


def measure_limits(measured: Measurement, lineup: Lineup) -> None:
    cache_bytes = last_level_cache_bytes()
    if cache_bytes and measured.traffic > cache_bytes:
        read, copy = map(float, lineup["limits"].ask("memory").split())
        measured.read_rates.append(read)
        measured.copy_rates.append(copy)
    if measured.workload.operations:
        measured.fma_peaks.append(float(lineup["limits"].ask("fma")))


def measure(workload: Workload, lineup: Lineup, method: Method) -> Measurement:
    workload.write_inputs(lineup.folder, lineup.device)
    if lineup.device == "cpu":  # a GPU has one size of each, and is slow to start
        lineup.forget_plans()
    timed = method.timed(workload)
    first = {name: float(lineup[name].ask(f"load {workload.name}")) for name in timed}
    kernels, extra_bytes, bytes_read, bytes_written = map(int, lineup["plait"].ask("footprint").split())
    measured = Measurement(workload, first, kernels, extra_bytes, bytes_read, bytes_written)

    for turn in range(method.rounds):
        shift = turn % len(timed)
        for name in timed[shift:] + timed[:shift]:
            seconds = float(lineup[name].ask(f"time {method.seconds}"))
            measured.turn_seconds.setdefault(name, []).append(seconds)
            if name == "plait" and "limits" in method.extras:
                measure_limits(measured, lineup)

    if "cached" in method.extras:
        starts = [
            lineup.cached_first_call(workload.name) for _ in range(min(method.rounds, MOST_CACHED_STARTS))
        ]
        measured.cached_first_seconds = median(seconds for seconds, _ in starts)
        measured.compiled_despite_cache = max(compiled for _, compiled in starts)

    lineup["reference"].ask(f"load {workload.name}")
    expected = results(lineup, "reference")
    measured.errors = {name: worst_error(results(lineup, name), expected) for name in timed}
    return measured
