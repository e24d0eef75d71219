"""From 1 to 16 rows by a square f32 matrix. Fewer rows should never take longer than more do.

The numbers of rows are the contenders here, so that they take turns.
"""

from collections.abc import Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from comparison import accuracy
from comparison.peer import Call
from comparison.report import shown
from network_comparison.report import milliseconds, verdict
from network_comparison.runtimes import eager, plait_tensors, traced
from network_comparison.workload import Group, Measurement, Workload, save_case

ROWS = range(1, 17)
NOISE = 1.05  # times that differ by less than this factor count as equal


def write(form: str, side: int, folder: Path) -> None:
    rng = np.random.default_rng(0)
    x, w = (rng.standard_normal((rows, side), np.float32) for rows in (max(ROWS), side))
    save_case(folder, (x, w), [x.astype(float) @ (w.T if form == "linear" else w)])


def in_plait(form: str, mode: str, count: int, x: np.ndarray, w: np.ndarray) -> Call:
    import plait as pl

    rows, weight = plait_tensors((x[:count], w))

    def multiply(a: Any) -> Any:
        return pl.linear(a, weight) if form == "linear" else a @ weight

    return (traced if mode == "traced" else eager)(multiply, rows)


def error(result: np.ndarray, expected: np.ndarray) -> float:
    return accuracy.error(result, expected[: len(result)])


def workload(form: str, side: int, mode: str) -> Workload:
    contenders = {f"plait {count}": partial(in_plait, form, mode, count) for count in ROWS}
    return Workload(f"rows_{form}_{side}_{mode}", partial(write, form, side), contenders, 2e-5, error)


def time_of(count: int, measured: Measurement) -> str | None:
    return milliseconds(measured.seconds.get(f"plait {count}"))


def valley(measured: Measurement) -> float | None:
    """The greatest ratio of a time to that of more rows."""
    times = [seconds for count in ROWS if (seconds := measured.seconds.get(f"plait {count}"))]
    return max((times[index - 1] / min(times[index:]) for index in range(1, len(times))), default=None)


def verdicts(some: Sequence[Measurement]) -> list[str]:
    figures = {each.workload.name: ratio for each in some if (ratio := valley(each))}
    return verdict(
        f"Fewer rows take at most {NOISE} times as long", figures, lambda ratio: ratio <= NOISE, ".2f"
    )


GROUP = Group(
    "Milliseconds for 1 to 16 rows in f32",
    [workload(*each) for each in product(("matmul", "linear"), (4096, 1024), ("traced", "eager"))],
    {
        **{str(count): partial(time_of, count) for count in ROWS},
        "Worst fewer / more": lambda each: shown(valley(each), ".2f"),
    },
    verdicts,
)
