"""A contender's side, for one pipeline. It reads input.npy, writes result.npy, and prints the seconds of its
first call. Then it answers each line of input with a number:

time SECONDS   replies with the least seconds of a call, out of as many as fit the time
launches       replies with the kernels that plait launches in a call

usage: python -m pipeline_comparison.worker plait|export|opencv|AUTOSCHEDULER PIPELINE
"""

import math
import sys
import time
from functools import partial

import numpy as np

from comparison.machine import THREADS
from comparison.peer import Call, least_seconds
from comparison.workers import open_replies
from pipeline_comparison.pipelines import PIPELINES


def aligned(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Zeros that start on a cache line, as plait's own tensors do."""
    size = math.prod(shape) * dtype.itemsize
    memory = np.zeros(size + 64, np.uint8)
    return memory[-memory.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


def prepare(contender: str, name: str) -> Call:
    """Imports only the library that is chosen, so that a process holds one thread pool."""
    loaded = np.load("input.npy")
    image, out = (aligned(shape, loaded.dtype) for shape in (loaded.shape, PIPELINES[name].result_shape))
    image[...] = loaded
    if contender in ("plait", "export"):
        from pipeline_comparison import run_plait

        return run_plait.eager(name, image) if contender == "plait" else run_plait.exported(name, image, out)
    if contender == "opencv":
        import cv2

        from pipeline_comparison import in_opencv

        cv2.setNumThreads(THREADS)
        return partial(getattr(in_opencv, name), image, out)
    from pipeline_comparison import run_halide

    return run_halide.prepare(name, contender, image, out)


def main(contender: str, name: str) -> None:
    replies = open_replies()
    call = prepare(contender, name)
    start = time.perf_counter()
    result = call()
    first_seconds = time.perf_counter() - start
    np.save("result.npy", np.asarray(result))
    print(first_seconds, file=replies)
    for line in sys.stdin:
        match line.split():
            case ["time", budget]:
                print(least_seconds(call, float(budget)), file=replies)
            case ["launches"]:
                from pipeline_comparison import run_plait

                print(run_plait.launches(call), file=replies)
            case _:
                sys.exit(f"unknown command {line}")


if __name__ == "__main__":
    main(*sys.argv[1:])
