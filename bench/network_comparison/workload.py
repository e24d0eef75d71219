"""What a workload consists of, and what is measured of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from comparison import accuracy
from comparison.peer import Call

# Takes the inputs, and returns a call that ends when its results, an array or a sequence of them, are ready.
# It runs in a process of its own, in the workload's folder, and imports its own library there.
Prepare = Callable[..., Call]

# The files in a workload's folder. Only a network has the last two.
INPUTS, EXPECTED, RESULTS = "inputs.npz", "expected.npz", "results.npz"
WEIGHTS, ONNX = "weights.safetensors", "network.onnx"


@dataclass(frozen=True)
class Workload:
    name: str
    write: Callable[[Path], None]  # puts INPUTS and EXPECTED in a folder, and whatever else contenders read
    contenders: Mapping[str, Prepare]  # the names of plait's start with "plait"
    tolerance: float
    error: Callable[[np.ndarray, np.ndarray], float] = accuracy.error  # of a result, given the expected one
    bytes_read: int = 0  # if not 0, the machine's rate of reading as many is measured too
    measures_memory: bool = False


def is_plait(contender: str) -> bool:
    return contender.startswith("plait")


@dataclass
class Measurement:
    workload: Workload
    # By contender. One whose error is over the tolerance is not timed.
    errors: dict[str, float] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    first_seconds: dict[str, float] = field(default_factory=dict)  # to prepare, and make the first call
    peak_bytes: dict[str, float] = field(default_factory=dict)
    read_rate: float | None = None

    @property
    def peer_seconds(self) -> dict[str, float]:
        return {name: seconds for name, seconds in self.seconds.items() if not is_plait(name)}

    @property
    def speedup(self) -> float | None:
        """The best peer's time over plait's."""
        peers = self.peer_seconds
        return min(peers.values()) / self.seconds["plait"] if peers and "plait" in self.seconds else None

    @property
    def wrong(self) -> list[str]:
        return [name for name, error in self.errors.items() if not error <= self.workload.tolerance]


@dataclass(frozen=True)
class Group:
    """Workloads that share a table and a target."""

    title: str
    workloads: Sequence[Workload]
    columns: Mapping[str, Callable[[Measurement], str | None]]  # a cell is None if it was not measured
    verdicts: Callable[[Sequence[Measurement]], list[str]]


def save_case(folder: Path, inputs: Sequence[np.ndarray], expected: Sequence[np.ndarray]) -> None:
    np.savez(folder / INPUTS, *inputs)
    np.savez(folder / EXPECTED, *expected)


def load_arrays(file: Path) -> list[np.ndarray]:
    with np.load(file) as arrays:
        return list(arrays.values())


def link_files(source: Path, folder: Path) -> None:
    for file in source.iterdir():
        (folder / file.name).symlink_to(file)
