"""Times each op, and pairs of ops, on a million elements beside NumPy, and checks every result."""

import argparse
import json
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import astuple, dataclass
from pathlib import Path
from statistics import geometric_mean, median

from comparison.contender import ContenderError
from comparison.lineup import TUNED_ALLOCATOR, environment_for
from comparison.workers import start_worker
from op_sweep.catalog import cases
from op_sweep.op import Op
from op_sweep.operands import SHAPES, Variant


@dataclass(frozen=True)
class Outcome:
    name: str
    plait_seconds: float
    numpy_seconds: float
    fault: str

    @property
    def ratio(self) -> float:
        return self.numpy_seconds / self.plait_seconds


def outcomes(chosen: dict[str, tuple[Op, Variant]], folder: Path) -> Iterator[Outcome]:
    """Each shape has a process of its own. In one process, an op's second shape would get size parameters."""
    environment = environment_for("plait", "cpu", folder) | TUNED_ALLOCATOR | {"PLAIT_CACHE": "0"}
    for shape in SHAPES:
        names = [name for name, (_, variant) in chosen.items() if variant.shape == shape]
        if not names:
            continue
        with closing(start_worker("the worker", ["op_sweep.worker"], folder, environment)) as worker:
            for name in names:
                op, variant = chosen[name]
                try:
                    yield Outcome(name, *json.loads(worker.ask(json.dumps([op.name, *astuple(variant)]))))
                except ContenderError as failure:
                    sys.exit(f"sweep-ops: {failure}, in {name}")


def report(right: list[Outcome], under: float) -> None:
    slow = sorted((each for each in right if each.ratio < under), key=lambda each: each.ratio)
    if slow:
        print("| Case | plait µs | NumPy µs | Ratio |\n|---|--:|--:|--:|")
        for each in slow:
            times = f"{1e6 * each.plait_seconds:.0f} | {1e6 * each.numpy_seconds:.0f}"
            print(f"| `{each.name}` | {times} | {each.ratio:.2f} |")
        print()
    ratios = [each.ratio for each in right]
    print(
        f"{len(right)} cases are right, and {len(slow)} of them are under {under:g} of NumPy's speed. "
        f"The ratios have a geometric mean of {geometric_mean(ratios):.2f}, "
        f"a median of {median(ratios):.2f} and a minimum of {min(ratios):.2f}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/sweep-ops", description=__doc__)
    parser.add_argument("patterns", nargs="*", metavar="PATTERN")
    parser.add_argument("--under", type=float, default=0.8)
    parser.add_argument("--exhaustive", action="store_true")
    parser.add_argument("--list", action="store_true")
    options = parser.parse_args()
    try:
        chosen = cases(options.patterns, is_exhaustive=options.exhaustive)
    except re.error as error:
        parser.error(f"{error.pattern!r} is no regular expression: {error}")
    if not chosen:
        parser.error("no case matches all the patterns. --list shows the names, and --exhaustive adds more")
    if options.list:
        print(*chosen, sep="\n")
        return

    with tempfile.TemporaryDirectory() as folder:
        measured = list(outcomes(chosen, Path(folder)))
    if right := [each for each in measured if not each.fault]:
        report(right, options.under)
    if faults := [f"sweep-ops: {each.name}: {each.fault}" for each in measured if each.fault]:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
