"""Times imported models beside Inductor and ONNX Runtime, and checks every result."""

import argparse
import sys
from collections.abc import Callable, Sequence
from fnmatch import fnmatch
from importlib.metadata import version
from statistics import geometric_mean

from comparison.contender import ContenderError
from comparison.machine import THREADS, processor
from comparison.report import header, line, shown
from import_comparison.catalog import TABLES, WORKLOADS, Table
from import_comparison.rounds import Measurement, check, measure
from import_comparison.workload import Workload
from network_comparison.report import milliseconds, verdict

Columns = dict[str, Callable[[Measurement], str | None]]
ERROR: Columns = {"Error": lambda each: shown(each.errors["plait"], ".0e")}
CHECKED: Columns = ERROR | {"Tolerance": lambda each: shown(each.workload.tolerance, ".0e")}


def timed_columns(workload: Workload) -> Columns:
    def time_of(name: str) -> Callable[[Measurement], str | None]:
        return lambda each: milliseconds(each.seconds.get(name))

    peer = workload.peer
    return {
        **{f"{name} ms": time_of(name) for name in ("plait", peer, workload.reference)},
        f"{peer} / plait": lambda each: shown(each.speedup(each.seconds), ".2f"),
        **ERROR,
        "plait's first call s": lambda each: shown(each.first_seconds["plait"], ".1f"),
        f"{peer}'s first call s": lambda each: shown(each.first_seconds[peer], ".1f"),
    }


def mean_verdict(what: str, ratios: Sequence[float], target: float | None) -> list[str]:
    if not ratios or target is None:
        return []
    mean = geometric_mean(ratios)
    outcome = f"{'met' if mean >= target else 'missed'}, at {mean:.2f}"
    return [
        f"{what} {target} times as fast as the peer's, as the geometric mean of {len(ratios)}: {outcome}."
    ]


def verdicts(table: Table, some: Sequence[Measurement]) -> list[str]:
    ratios = {each.workload.name: ratio for each in some if (ratio := each.speedup(each.seconds))}
    firsts = [ratio for each in some if each.seconds and (ratio := each.speedup(each.first_seconds))]
    sentences = mean_verdict("Calls", list(ratios.values()), table.mean_target)
    if (least := table.target) is not None:
        sentences += verdict(f"{least} times the peer on each", ratios, lambda ratio: ratio >= least, ".2f")
    sentences += mean_verdict("First calls", firsts, table.first_call_target)
    return sentences + [
        f"{name} is wrong on {each.workload.name}: it errs by {each.errors[name]:.3g}, "
        f"over {each.workload.tolerance:.3g}."
        for each in some
        for name in each.wrong
    ]


def run(table: Table, workloads: Sequence[Workload], options: argparse.Namespace) -> list[Measurement]:
    """Prints the table as it grows."""
    columns = CHECKED if options.check else timed_columns(workloads[0])
    print(f"\n## {table.title}\n\n{header('Model', *columns)}", flush=True)
    measurements = []
    for workload in workloads:
        measured = check(workload) if options.check else measure(workload, options.rounds, options.profile)
        print(line(workload.name, *(cell(measured) or "" for cell in columns.values())), flush=True)
        measurements.append(measured)
    if sentences := verdicts(table, measurements):
        print("", *(f"- {each}" for each in sentences), sep="\n")
    return measurements


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/compare-imports", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", default=[""])
    parser.add_argument("--list", action="store_true")
    parser.add_argument("--check", action="store_true")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--profile", action="store_true")
    options = parser.parse_intermixed_args()
    if options.rounds < 1:
        parser.error("there must be at least 1 round")
    for start in options.names:
        if not any(fnmatch(name, f"{start}*") for name in WORKLOADS):
            parser.error(f"no workload starts with '{start}': see --list")
    chosen = [name for name in WORKLOADS if any(fnmatch(name, f"{start}*") for start in options.names)]
    if options.list:
        print(*chosen, sep="\n")
        return

    print(
        f"{processor()}, {THREADS} threads; PyTorch {version('torch')}, ONNX Runtime {version('onnxruntime')}"
    )
    measurements = []
    try:
        for table in TABLES:
            if workloads := [each for each in table.workloads if each.name in chosen]:
                measurements += run(table, workloads, options)
    except (ContenderError, OSError) as failure:
        sys.exit(f"compare-imports: {failure}")
    if any("plait" in each.wrong for each in measurements):
        sys.exit("compare-imports: a result of plait's is wrong")


if __name__ == "__main__":
    main()
