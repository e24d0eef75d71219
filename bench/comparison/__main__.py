"""Times plait beside PyTorch eager, torch.compile and JAX. docs/figures.md describes the method."""

import argparse
import json
import math
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from comparison import chart, report, targets
from comparison.accuracy import tolerance
from comparison.contender import ContenderError
from comparison.decoding import can_measure_decoding, measure_decoding
from comparison.lineup import Lineup
from comparison.machine import THREADS, last_level_cache_bytes, processor
from comparison.measurement import PEERS, Run, load_run
from comparison.rounds import CPU_EXTRAS, EXTRAS, Method, measure
from comparison.workload import GPT2_DECODING, GPU_GROUPS, GROUPS, SIZES, Workload, parse_workload

INCOMPLETE = 3  # the exit status if workloads were left out


def choose_workloads(options: argparse.Namespace, lineup: Lineup) -> list[Workload]:
    known = {each.name: each for each in map(parse_workload, json.loads(lineup["plait"].ask("list")))}
    known[GPT2_DECODING.name] = GPT2_DECODING
    if unknown := [name for name in options.workloads if name not in known]:
        sys.exit(f"compare: unknown workload {', '.join(unknown)}. There are: {', '.join(known)}")
    named = [known[name] for name in options.workloads or known]
    chosen = [each for each in named if each.group in options.groups and each.size in options.sizes]
    if not chosen:
        sys.exit("compare: the options leave no workload")
    return chosen


def describe_limits(lineup: Lineup) -> str:
    read, copy = map(float, lineup["limits"].ask("memory").split())
    peak = float(lineup["limits"].ask("fma"))
    cache_bytes = last_level_cache_bytes()
    cache = f"holds {cache_bytes / 2**20:g} MiB" if cache_bytes else "is of unknown size"
    return (
        f"Loops on {lineup.describe('limits')} read {read / 1e9:.1f} GB/s, copy {copy / 1e9:.1f} GB/s "
        f"and reach {peak / 1e9:,.0f} GFLOP/s. The last-level cache {cache}."
    )


def compare(options: argparse.Namespace, lineup: Lineup) -> tuple[Run, list[Workload]]:
    """Returns the run, and the workloads that it left out."""
    deadline = time.monotonic() + options.time_limit
    on_gpu = options.device == "cuda"
    extras = [name for name in options.extras if not (on_gpu and name in CPU_EXTRAS)]
    method = Method(list(options.peers), extras, options.rounds, options.seconds)
    workloads = choose_workloads(options, lineup)

    lineup.start([*method.peers, "reference"])
    versions = ", ".join(map(lineup.describe, ["plait", *method.peers] if on_gpu else method.peers))
    copy_rate = float(lineup["reference"].ask("copy")) if on_gpu else math.nan
    machine = f"A copy moves {copy_rate / 1e9:,.0f} GB/s" if on_gpu else f"{processor()}, {THREADS} threads"
    limits = f"\n{describe_limits(lineup)}" if "limits" in extras else ""
    run = Run(f"{machine}; {versions}.{limits}", options.device, THREADS)
    print(f"{run.description}\n", flush=True)

    longest = 0.0
    left: list[Workload] = []
    for index, workload in enumerate(workloads):
        start = time.monotonic()
        if start + longest > deadline:
            return run, left + workloads[index:]
        if workload != GPT2_DECODING:
            measured = measure(workload, lineup, method)
            if on_gpu:
                measured.device_seconds = float(lineup["plait"].ask("queue"))
                measured.share_of_copy_rate = measured.traffic / measured.device_seconds / copy_rate
        elif can_measure_decoding():
            measured = measure_decoding(workload, lineup, method.rounds)
        else:
            left.append(workload)
            continue
        run.measurements.append(measured)
        print(report.last_speed(run), flush=True)
        if options.json:  # a run that is cut short keeps what it has
            run.save(options.json)
        longest = max(longest, time.monotonic() - start)
    return run, left


def replay(file: Path) -> Run:
    try:
        run = load_run(file)
    except (ValueError, KeyError, TypeError) as failure:
        sys.exit(f"compare: {file} is not a saved run: {failure!r}")
    print(f"{run.description}\n\n{report.table(report.SPEED, run.measurements)}")
    return run


def list_of(choices: tuple[str, ...], *, or_none: bool = False) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        items = [] if or_none and text == "none" else text.split(",")
        if unknown := [item for item in items if item not in choices]:
            raise argparse.ArgumentTypeError(f"'{unknown[0]}' is not one of {', '.join(choices)}")
        return [choice for choice in choices if choice in items]

    return parse


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/compare", description=__doc__)
    parser.add_argument("--plait", type=Path, required=True, help="the program plait_contender")
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    for name, choices in (("--groups", GROUPS), ("--sizes", SIZES), ("--peers", PEERS), ("--extras", EXTRAS)):
        parse = list_of(choices, or_none=choices is EXTRAS)
        parser.add_argument(name, type=parse, default=choices, help=f"some of {','.join(choices)}")
    parser.add_argument("--rounds", type=int, default=5, help="turns that each contender gets")
    parser.add_argument("--seconds", type=float, default=0.1, help="the length of a turn")
    parser.add_argument(
        "--time-limit",
        type=float,
        default=math.inf,
        help="starts no workload that may end after these seconds",
    )
    files = parser.add_mutually_exclusive_group()
    files.add_argument("--json", type=Path, help="saves the measurements")
    files.add_argument("--from-json", type=Path, help="reports saved measurements, and measures nothing")
    parser.add_argument("--chart", type=Path, help="draws the best peer's time over plait's, as SVG")
    parser.add_argument("workloads", nargs="*", help="the default is all of them")
    options = parser.parse_intermixed_args()
    if options.groups is GROUPS and options.device == "cpu" and not options.workloads:
        options.groups = [group for group in GROUPS if group not in GPU_GROUPS]
    if options.rounds < 1 or not 0 <= options.seconds < math.inf:
        parser.error("--rounds must be at least 1, and --seconds at least 0")
    for file in (options.json, options.chart):
        if file and not file.parent.is_dir():
            parser.error(f"there is no folder {file.parent}")
    return options


def failures(run: Run) -> list[str]:
    disagreements = [
        f"compare: {each.workload.name}: {name} is {error:.1e} from the reference, over {limit}"
        for each in run.measurements
        for name, error in each.errors.items()
        if not error <= (limit := tolerance(each.workload, name))
    ]
    missed = targets.gpu_requirements(run) if run.device == "cuda" else []
    return disagreements + [f"compare: missed: {each}" for each in missed]


def main() -> None:
    options = parse_options()
    left: list[Workload] = []
    try:
        if options.from_json:
            run = replay(options.from_json)
        else:
            with (
                tempfile.TemporaryDirectory() as folder,
                closing(Lineup(options.plait, options.device, Path(folder))) as lineup,
            ):
                run, left = compare(options, lineup)
        print(f"\n{report.after_speeds(run)}")
        if options.chart:
            options.chart.write_text(chart.svg(run), encoding="utf-8")
    except (ContenderError, OSError) as failure:
        sys.exit(f"compare: {failure}")
    late = [each.name for each in left if each != GPT2_DECODING or can_measure_decoding()]
    if len(late) < len(left):
        print(f"\n{GPT2_DECODING.name} was left out, since this Python lacks transformers.")
    if late:
        print(f"\nThere was no time for: {' '.join(late)}")
    sys.stdout.flush()
    if failed := failures(run):
        sys.exit("\n".join(failed))
    if left:
        sys.exit(INCOMPLETE)


if __name__ == "__main__":
    main()
