"""Schedules a pipeline of Halide's with one of its autoschedulers, and calls it."""

import hashlib
import os
from importlib.metadata import version
from pathlib import Path

import halide as hl
import numpy as np

from comparison.machine import THREADS
from comparison.peer import Call
from pipeline_comparison import in_halide
from pipeline_comparison.pipelines import PIPELINES

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "plait-tools" / "halide"
TARGET = hl.get_host_target()


def cache_file(name: str, scheduler: str) -> Path:
    files = ("pipelines.py", "in_halide.py", "run_halide.py")
    key = [version("halide"), str(TARGET), THREADS, *(Path(__file__).with_name(f).read_text() for f in files)]
    return CACHE / f"{name}-{scheduler}-{hashlib.sha256(repr(key).encode()).hexdigest()[:12]}.hlpipe"


def fix_shape(parameter: hl.OutputImageParam, buffer: hl.Buffer) -> None:
    for axis in range(buffer.dimensions()):
        length, stride = buffer.dim(axis).extent(), buffer.dim(axis).stride()
        parameter.dim(axis).set_bounds(0, length).set_stride(stride).set_estimate(0, length)


def autoscheduled(name: str, scheduler: str, image: hl.ImageParam, result: hl.Buffer) -> hl.Pipeline:
    func = getattr(in_halide, name)(image)
    fix_shape(func.output_buffer(), result)
    func.set_estimates([(0, result.dim(axis).extent()) for axis in range(result.dimensions())])
    hl.load_plugin(str(next(Path(hl.install_dir()).glob(f"lib*/libautoschedule_{scheduler.lower()}.so"))))
    pipeline = hl.Pipeline(func)
    pipeline.apply_autoscheduler(TARGET, hl.AutoschedulerParams(scheduler, {"parallelism": str(THREADS)}))
    return pipeline


def prepare(name: str, scheduler: str, image: np.ndarray, out: np.ndarray) -> Call:
    os.environ["HL_NUM_THREADS"] = str(THREADS)
    interleaved = PIPELINES[name].layout == "interleaved"
    source, result = (
        hl.Buffer(each.reshape(len(each), -1) if interleaved else each) for each in (image, out)
    )
    parameter = hl.ImageParam(source.type(), source.dimensions(), "image")
    fix_shape(parameter, source)

    file = cache_file(name, scheduler)
    if not file.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        partial = file.with_suffix(f".{os.getpid()}")
        partial.write_bytes(hl.serialize_pipeline(autoscheduled(name, scheduler, parameter, result)))
        partial.replace(file)
    pipeline = hl.deserialize_pipeline(file.read_bytes(), {"image": parameter.parameter()})
    compiled = pipeline.compile_to_callable([parameter], TARGET)

    def call() -> np.ndarray:
        compiled(source, result)
        return out

    return call
