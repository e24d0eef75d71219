"""A contender's side, for one workload. It writes results.npz, and prints the seconds of its first call. Then
it answers each line `time SECONDS` with the least seconds of a call, out of as many as fit the time.

usage: python -m science_comparison.worker CONTENDER WORKLOAD
"""

import sys
import time

import numpy as np

from comparison.peer import least_seconds
from comparison.workers import open_replies
from science_comparison.catalog import WORKLOADS
from science_comparison.workload import as_tuple


def main(contender: str, name: str) -> None:
    replies = open_replies()
    workload = WORKLOADS[name]
    call = workload.contenders[contender](*workload.inputs())
    start = time.perf_counter()
    results = call()
    first_seconds = time.perf_counter() - start
    np.savez("results.npz", *map(np.asarray, as_tuple(results)))
    print(first_seconds, file=replies)
    for line in sys.stdin:
        print(least_seconds(call, float(line.removeprefix("time"))), file=replies)


if __name__ == "__main__":
    main(*sys.argv[1:])
