"""The two tables, with their targets."""

from collections.abc import Sequence
from dataclasses import dataclass

from import_comparison import compiled, onnx_files
from import_comparison.workload import Workload


@dataclass(frozen=True)
class Table:
    """The targets are for the peer's time over plait's."""

    title: str
    workloads: Sequence[Workload]
    mean_target: float
    target: float | None = None  # for each workload
    first_call_target: float | None = None  # for the geometric mean


TABLES = [
    Table("torch.compile", compiled.WORKLOADS, mean_target=1.3, first_call_target=3),
    Table("ONNX files", onnx_files.WORKLOADS, mean_target=1.1, target=0.9),
]
WORKLOADS = {each.name: each for table in TABLES for each in table.workloads}
