"""Measures one workload: its contenders start, their results are checked, and they take turns."""

import math
import sys
import tempfile
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from comparison.contender import Contender
from comparison.lineup import TUNED_ALLOCATOR, environment_for
from comparison.machine import THREADS
from comparison.workers import TURN_SECONDS, start_worker, turns
from network_comparison.workload import EXPECTED, RESULTS, Measurement, Workload, is_plait, load_arrays


@dataclass(frozen=True)
class Method:
    build: Path
    rounds: int
    only: tuple[str, ...]  # the starts of contenders' names, in lower case
    profile: bool

    def contenders(self, workload: Workload) -> list[str]:
        return [name for name in workload.contenders if name.lower().startswith(self.only)]


def start(name: str, workload: Workload, folder: Path, *, tuned: bool = True) -> Contender:
    environment = environment_for("plait" if is_plait(name) else name, "cpu", folder) | {"PLAIT_CACHE": "0"}
    if not tuned:
        environment = {key: value for key, value in environment.items() if key not in TUNED_ALLOCATOR}
    return start_worker(name, ["network_comparison.worker", name, workload.name], folder, environment)


def start_reader(size: int, build: Path, folder: Path) -> Contender:
    command = [str(build.resolve() / "plait_limits_contender"), str(size), str(THREADS)]
    return Contender("limits", command, folder, {})


def error_of_results(workload: Workload, folder: Path) -> float:
    results, expected = load_arrays(folder / RESULTS), load_arrays(folder / EXPECTED)
    return max(map(workload.error, results, expected)) if len(results) == len(expected) else math.inf


def measure_times(measured: Measurement, method: Method, folder: Path) -> None:
    workload = measured.workload
    with ExitStack() as stack:
        processes = []
        for name in method.contenders(workload):
            process = stack.enter_context(closing(start(name, workload, folder)))
            measured.first_seconds[name] = float(process.reply())
            measured.errors[name] = error_of_results(workload, folder)
            if name not in measured.wrong:
                processes.append(process)
        if workload.bytes_read:
            processes.append(
                stack.enter_context(closing(start_reader(workload.bytes_read, method.build, folder)))
            )
            processes[-1].reply()

        for process in turns(processes, method.rounds):
            if process.name == "limits":
                measured.read_rate = max(measured.read_rate or 0, float(process.ask("memory").split()[0]))
            else:
                seconds = float(process.ask(f"time {TURN_SECONDS}"))
                measured.seconds[process.name] = min(seconds, measured.seconds.get(process.name, seconds))

        for process in processes:
            if method.profile and is_plait(process.name):
                print(f"\n{workload.name}, {process.name}:", file=sys.stderr)
                process.ask("profile")


def measure_memory(measured: Measurement, folder: Path) -> None:
    """It takes new processes, since the allocator that is tuned for speed would raise a peer's peak."""
    for name in measured.seconds:
        with closing(start(name, measured.workload, folder, tuned=False)) as process:
            process.reply()
            measured.peak_bytes[name] = float(process.ask("memory"))


def measure(workload: Workload, method: Method) -> Measurement:
    measured = Measurement(workload)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        workload.write(folder)
        measure_times(measured, method, folder)
        if workload.measures_memory:
            measure_memory(measured, folder)
    return measured
