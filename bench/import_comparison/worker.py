"""A contender's side, for one workload. It starts by printing its name. Then it answers each line of input:

run CASE       saves the results for those inputs, and replies with the seconds to compile and make the call
time SECONDS   replies with the least seconds of that call, out of as many as fit the time
profile        prints the times of plait's kernels to standard error, and replies with their number
fallbacks      replies with the number of ops that plait has left to PyTorch

usage: python -m import_comparison.worker CONTENDER WORKLOAD
"""

import sys
import time

import numpy as np

from comparison.peer import least_seconds
from comparison.workers import open_replies
from import_comparison.catalog import WORKLOADS
from network_comparison.worker import profile
from network_comparison.workload import RESULTS
from science_comparison.workload import as_tuple


def main(contender: str, name: str) -> None:
    replies, workload = open_replies(), WORKLOADS[name]
    bind = workload.contenders[contender]()
    print(contender, file=replies)
    for line in sys.stdin:
        match line.split():
            case ["run", case]:
                inputs = workload.inputs[int(case)]()
                start = time.perf_counter()
                call = bind(*inputs)
                results = call()
                seconds = time.perf_counter() - start
                np.savez(RESULTS, *map(np.asarray, as_tuple(results)))
                print(seconds, file=replies)
            case ["time", budget]:
                print(least_seconds(call, float(budget)), file=replies)
            case ["profile"]:
                print(profile(call), file=replies)
            case ["fallbacks"]:
                import plait as pl

                print(len(pl.torch_report().fallbacks), file=replies)
            case _:
                sys.exit(f"unknown command {line}")


if __name__ == "__main__":
    main(*sys.argv[1:])
