"""What a workload consists of."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from comparison.peer import Call

# Takes the inputs, and returns a call that ends when its results are ready. It may be used for several sizes.
Bind = Callable[..., Call]


@dataclass(frozen=True)
class Workload:
    name: str
    # Each runs in a process of its own, in the workload's folder. Its work before it returns is not timed.
    contenders: Mapping[str, Callable[[], Bind]]
    reference: str  # the contender whose results the others must give
    peer: str  # the contender whose times plait's are held against
    inputs: Sequence[Callable[[], list[np.ndarray]]]  # only the first are timed
    tolerance: float = 1e-4
    write: Callable[[Path], None] = lambda folder: None  # puts into a folder what the contenders read
