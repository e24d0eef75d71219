"""Times narrow products, networks and gradients beside their peers, and checks every result."""

import argparse
import sys
from fnmatch import fnmatch
from importlib.metadata import distributions
from pathlib import Path

from comparison.contender import ContenderError
from comparison.machine import THREADS, dot_instructions, processor
from comparison.report import header, line
from network_comparison.catalog import GROUPS, WORKLOADS
from network_comparison.rounds import Method, measure
from network_comparison.workload import Group, Measurement, Workload, is_plait

PEER_PACKAGES = {"torch": "PyTorch", "onnxruntime": "ONNX Runtime", "openvino": "OpenVINO"}


def description() -> str:
    versions = [
        f"{name} {each.version}" for key, name in PEER_PACKAGES.items() for each in distributions(name=key)
    ]
    return f"{processor()} ({dot_instructions()}), {THREADS} threads; {', '.join(versions)}"


def run(group: Group, workloads: list[Workload], method: Method) -> list[Measurement]:
    """Prints the table as it grows."""
    print(f"\n## {group.title}\n\n{header('Work', *group.columns)}", flush=True)
    measurements = []
    for workload in workloads:
        measured = measure(workload, method)
        print(line(workload.name, *(cell(measured) or "" for cell in group.columns.values())), flush=True)
        measurements.append(measured)
    sentences = group.verdicts(measurements) + [
        f"{name} is not timed on {each.workload.name}: it errs by {each.errors[name]:.3g}, "
        f"over {each.workload.tolerance:.3g}."
        for each in measurements
        for name in each.wrong
    ]
    if sentences:
        print("", *(f"- {each}" for each in sentences), sep="\n")
    return measurements


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/compare-networks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", default=[""])
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--list", action="store_true")
    parser.add_argument("--only", default="", metavar="LIST")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--profile", action="store_true")
    options = parser.parse_intermixed_args()
    method = Method(options.build, options.rounds, tuple(options.only.lower().split(",")), options.profile)
    if options.rounds < 1:
        parser.error("there must be at least 1 round")
    chosen: set[str] = set()
    for start in options.names:
        found = {
            name for name, each in WORKLOADS.items() if fnmatch(name, f"{start}*") and method.contenders(each)
        }
        if not found:
            parser.error(f"no workload starts with '{start}' and has a chosen contender: see --list")
        chosen |= found
    if options.list:
        for name in filter(chosen.__contains__, WORKLOADS):
            print(f"{name}: {', '.join(method.contenders(WORKLOADS[name]))}")
        return

    print(description())
    measurements = []
    try:
        for group in GROUPS:
            if workloads := [each for each in group.workloads if each.name in chosen]:
                measurements += run(group, workloads, method)
    except (ContenderError, OSError) as failure:
        sys.exit(f"compare-networks: {failure}")
    # A peer may be wrong by design: without VNNI, its int8 products saturate.
    if any(is_plait(name) for each in measurements for name in each.wrong):
        sys.exit("compare-networks: a result of plait's is wrong")


if __name__ == "__main__":
    main()
