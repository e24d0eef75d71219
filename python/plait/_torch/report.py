"""What the back end has compiled in this process, and what it has left to PyTorch."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any
from weakref import ReferenceType, ref


@dataclass(frozen=True)
class Finding:
    """An op of a graph, the model's line that it came from, and what plait lacks for it."""

    op: str
    line: str
    reason: str

    def __str__(self) -> str:
        return f"{self.line}: {self.op}: {self.reason}" if self.line else f"{self.op}: {self.reason}"


def listed(findings: list[Finding]) -> str:
    """A line for each, on which equal ones, as from the layers of a model, are counted."""
    counts = Counter(findings).items()
    return "\n".join(f"  {each}" + (f" ({count} times)" if count > 1 else "") for each, count in counts)


@dataclass(repr=False)
class TorchReport:
    """What torch.compile has given to plait. Printing it gives a summary."""

    graphs: int = 0  # a forward and a backward graph count as two
    regions: int = 0  # the parts of those graphs that became a Function each
    ops: int = 0  # the ops in those regions
    fallbacks: list[Finding] = field(default_factory=list)  # the ops that run in PyTorch
    specializations: list[Finding] = field(default_factory=list)  # the ops that are compiled for each size
    # The references are weak, so that the report keeps nothing alive that PyTorch has dropped.
    _regions: list[tuple[str, ReferenceType[Any]]] = field(default_factory=list)

    def add_region(self, title: str, region: Any) -> None:
        self.regions += 1
        self._regions.append((title, ref(region)))

    def explain(self) -> str:
        """The kernels of each region that is still in use, with the model's lines that they compute."""
        regions = ((title, each()) for title, each in self._regions)
        return "\n".join(f"{title}\n{region.explain()}" for title, region in regions if region is not None)

    def __repr__(self) -> str:
        parts = [f"Graphs: {self.graphs}. Regions in plait: {self.regions}. Ops in those: {self.ops}."]
        if self.fallbacks:
            parts += ["These ops run in PyTorch:", listed(self.fallbacks)]
        else:
            parts.append("No op is left to PyTorch.")
        if self.specializations:
            parts += [
                "These ops make their region compile again for each size:",
                listed(self.specializations),
            ]
        return "\n".join(parts)


current = TorchReport()
