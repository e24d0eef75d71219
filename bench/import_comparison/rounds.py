"""Measures one workload: its contenders start, their results are checked, and they take turns."""

import math
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from comparison.contender import Contender, ContenderError
from comparison.lineup import environment_for
from comparison.workers import least_in_turns, start_worker
from import_comparison.workload import Workload
from network_comparison.networks import error
from network_comparison.workload import RESULTS, load_arrays


@dataclass
class Measurement:
    workload: Workload
    # By contender. An error is the worst over all the inputs that were tried.
    errors: dict[str, float] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    first_seconds: dict[str, float] = field(default_factory=dict)

    @property
    def wrong(self) -> list[str]:
        return [name for name, each in self.errors.items() if not each <= self.workload.tolerance]

    def speedup(self, seconds: dict[str, float]) -> float | None:
        """The peer's time over plait's."""
        return None if self.wrong or not seconds else seconds[self.workload.peer] / seconds["plait"]


@contextmanager
def started(workload: Workload, names: Sequence[str]) -> Iterator[tuple[list[Contender], Path]]:
    """Every cache is in a new folder. Inductor keeps its precompiled headers under TMPDIR."""
    with tempfile.TemporaryDirectory() as temporary, ExitStack() as stack:
        folder, processes = Path(temporary), []
        workload.write(folder)
        for name in names:
            environment = environment_for(name, "cpu", folder) | {"PLAIT_CACHE": "0", "TMPDIR": temporary}
            process = start_worker(
                name, ["import_comparison.worker", name, workload.name], folder, environment
            )
            processes.append(stack.enter_context(closing(process)))
            process.reply()
        yield processes, folder


def run_case(measured: Measurement, processes: Sequence[Contender], folder: Path, case: int) -> None:
    """The first process is the reference."""
    for process in processes:
        measured.first_seconds[process.name] = float(process.ask(f"run {case}"))
        results = load_arrays(folder / RESULTS)
        if process is processes[0]:
            expected = results
        errors = list(map(error, results, expected)) if len(results) == len(expected) else [math.inf]
        errors.append(measured.errors.get(process.name, 0))
        measured.errors[process.name] = math.inf if any(map(math.isnan, errors)) else max(errors)
        if process.name == "plait" and (count := int(process.ask("fallbacks"))):
            raise ContenderError(f"plait leaves {count} ops of {measured.workload.name} to PyTorch")


def check(workload: Workload) -> Measurement:
    measured = Measurement(workload)
    with started(workload, [workload.reference, "plait"]) as (processes, folder):
        for case in range(len(workload.inputs)):
            run_case(measured, processes, folder, case)
    return measured


def measure(workload: Workload, rounds: int, shows_profile: bool) -> Measurement:
    measured = Measurement(workload)
    names = list(dict.fromkeys([workload.reference, workload.peer, "plait"]))
    with started(workload, names) as (processes, folder):
        run_case(measured, processes, folder, 0)
        measured.seconds = least_in_turns(
            [each for each in processes if each.name not in measured.wrong], rounds
        )
        if shows_profile:
            print(f"\n{workload.name}:", file=sys.stderr)
            processes[-1].ask("profile")
    return measured
