"""Calls a pipeline of plait's, eagerly or as an exported library."""

import ctypes
import subprocess
from collections.abc import Callable
from pathlib import Path

import numpy as np

import plait as pl
from comparison.machine import THREADS
from comparison.peer import Call
from pipeline_comparison import in_plait
from pipeline_comparison.pipelines import HEIGHT, WIDTH

SIZES = {"height": HEIGHT, "width": WIDTH}
# Its scale follows from the sizes, and it is fast only if that is known. The peers' sizes are all fixed.
FIXED = {"resize"}


def launches(call: Call) -> int:
    before = pl.counters()["kernels_launched"]
    call()
    return pl.counters()["kernels_launched"] - before


def eager(name: str, image: np.ndarray) -> Call:
    pipeline, tensor = getattr(in_plait, name), pl.asarray(image)
    pl.cos(pl.randn(10_000)).max().eval()  # so that the first call is not charged for starting LLVM
    return lambda: pipeline(tensor).eval()


def build(
    pipeline: Callable[[pl.Tensor], pl.Tensor], image: np.ndarray, sizes: dict[str, int]
) -> ctypes.CDLL:
    """Exports it with these sizes free, and links it with threads.c in the current folder."""
    names = {length: name for name, length in sizes.items()}
    spec = pl.Spec(image.dtype.name, [names.get(length, length) for length in image.shape])
    pl.trace(pipeline, [spec], sizes).export_to(".", "pipeline", target="host", shared_library=False)
    compiler = ["cc", "-O2", "-fopenmp", "-fPIC", "-shared", f"-DTHREADS={THREADS}", "-include", "pipeline.h"]
    sources = [str(Path(__file__).with_name("threads.c")), "-Wl,-u,pipeline", "libpipeline.a", "-lm"]
    subprocess.run([*compiler, *sources, "-o", "threaded.so"], check=True)
    return ctypes.CDLL("./threaded.so")


def exported(name: str, image: np.ndarray, out: np.ndarray) -> Call:
    free = {} if name in FIXED else SIZES
    library = build(getattr(in_plait, name), image, free)
    sizes = [ctypes.c_int64(length) for length in free.values()]
    library.pipeline_workspace_bytes.restype = ctypes.c_size_t
    workspace = np.empty(library.pipeline_workspace_bytes(*sizes), np.uint8)
    source, result, scratch = (each.ctypes.data_as(ctypes.c_void_p) for each in (image, out, workspace))

    def call() -> np.ndarray:
        # Like any symbol of the library, `threads` is passed as its address.
        if status := library.pipeline(source, result, *sizes, scratch, library.threads):
            raise RuntimeError(f"the export of {name} gave status {status}")
        return out

    return call
