"""The figures of a run, what follows from them, and their form as JSON."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median

from comparison.workload import Workload, parse_workload

PEERS = ("eager", "inductor", "xla")

# The sets that means are taken over.
FUSION = "Fusion"
WIDER = "Varied, and odd sizes"
CONTRACTIONS = "Contractions"
LIBRARIES = "Against libraries"
DECODING = "Decoding"


@dataclass
class Measurement:
    workload: Workload
    first_seconds: dict[str, float]  # by contender
    kernels: int
    extra_bytes: int
    bytes_read: int
    bytes_written: int
    errors: dict[str, float] = field(default_factory=dict)
    # These have an entry for each round. The limits are empty where they do not apply.
    turn_seconds: dict[str, list[float]] = field(default_factory=dict)
    read_rates: list[float] = field(default_factory=list)
    copy_rates: list[float] = field(default_factory=list)
    fma_peaks: list[float] = field(default_factory=list)
    cached_first_seconds: float | None = None
    compiled_despite_cache: int = 0
    device_seconds: float | None = None
    share_of_copy_rate: float | None = None  # on a GPU

    @property
    def judged_with(self) -> str:
        whole_groups = {"contractions": CONTRACTIONS, "libraries": LIBRARIES, "decoding": DECODING}
        if self.workload.group in whole_groups:
            return whole_groups[self.workload.group]
        return FUSION if (self.workload.group, self.workload.size) == ("fusion", "regular") else WIDER

    @property
    def traffic(self) -> int:
        return self.bytes_read + self.bytes_written

    def seconds(self, contender: str) -> float | None:
        return median(self.turn_seconds[contender]) if contender in self.turn_seconds else None

    @property
    def plait_seconds(self) -> float:
        return median(self.turn_seconds["plait"])

    @property
    def speedup(self) -> float:
        return min(filter(None, map(self.seconds, PEERS))) / self.plait_seconds

    @property
    def speedup_over_eager(self) -> float | None:
        eager = self.seconds("eager")
        return None if eager is None else eager / self.plait_seconds

    @property
    def first_call_ratio(self) -> float | None:
        first = self.first_seconds
        return first["plait"] / first["xla"] if "xla" in first else None

    @property
    def cached_overhead(self) -> float | None:
        """What a first call with a warm disk cache takes beyond a warm call."""
        return None if self.cached_first_seconds is None else self.cached_first_seconds - self.plait_seconds

    @property
    def thread_gain(self) -> float | None:
        alone = self.seconds("one_thread")
        return None if alone is None else alone / self.plait_seconds

    @property
    def share_of_memory_rate(self) -> float | None:
        """The bytes written and as many of those read move at the copy rate, the rest at the read rate."""
        copied = min(2 * self.bytes_written, self.traffic)
        rates = zip(self.read_rates, self.copy_rates, strict=True)
        return self._share([copied / copy + (self.traffic - copied) / read for read, copy in rates])

    @property
    def share_of_fma_peak(self) -> float | None:
        operations = self.workload.operations
        return self._share([operations / peak for peak in self.fma_peaks]) if operations else None

    def _share(self, least_seconds: list[float]) -> float | None:
        if not least_seconds:
            return None
        return median(
            least / taken for least, taken in zip(least_seconds, self.turn_seconds["plait"], strict=True)
        )


@dataclass
class Run:
    description: str  # of the machine and the peers
    device: str
    threads: int
    measurements: list[Measurement] = field(default_factory=list)

    def sets(self) -> dict[str, list[Measurement]]:
        """Those that are not empty."""
        members = {
            name: [each for each in self.measurements if each.judged_with == name]
            for name in (FUSION, WIDER, CONTRACTIONS, LIBRARIES, DECODING)
        }
        return {name: some for name, some in members.items() if some}

    def save(self, file: Path) -> None:
        file.write_text(json.dumps(asdict(self), indent=1) + "\n")


def load_run(file: Path) -> Run:
    fields = json.loads(file.read_text())
    fields["measurements"] = [
        Measurement(**each | {"workload": parse_workload(each["workload"])})
        for each in fields["measurements"]
    ]
    return Run(**fields)
