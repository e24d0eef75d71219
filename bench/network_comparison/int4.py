"""One f32 row by 4-bit weights. A call goes through several layers, so that none stays in the cache."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from comparison.machine import last_level_cache_bytes
from comparison.peer import Call
from comparison.report import figure, shown
from network_comparison.int4_spellings import SPELLINGS, K, N, Spelling
from network_comparison.report import milliseconds, verdict
from network_comparison.runtimes import eager, plait_tensors, traced
from network_comparison.workload import Group, Measurement, Workload, save_case

LAYERS = math.ceil(max(4 * (last_level_cache_bytes() or 0), 128 << 20) / (K * N // 2))
MODES = {"plait traced": traced, "plait eager": eager}
TARGET = 0.85


def random_array(rng: np.random.Generator, dtype: str, shape: tuple[int, ...]) -> np.ndarray:
    if dtype.startswith("float"):
        return rng.standard_normal(shape, np.float32).astype(dtype)
    return np.frombuffer(rng.bytes(math.prod(shape) * np.dtype(dtype).itemsize), dtype).reshape(shape)


def write(spelling: Spelling, folder: Path) -> None:
    rng = np.random.default_rng(0)
    x, *stored = (random_array(rng, *each) for each in [("float32", (1, K)), *spelling.stored])
    weight = spelling.unpack(np, *stored)
    save_case(folder, (x, *stored), [x @ (weight.T if len(weight) == N else weight)] * LAYERS)


def in_plait(spelling: Spelling, mode: str, x: np.ndarray, *stored: np.ndarray) -> Call:
    import plait as pl

    def layer(tensors: list[Any], row: Any) -> Any:
        weight = spelling.unpack(pl, *tensors)
        return pl.linear(row, weight) if weight.shape[0] == N else row @ weight

    # Each layer has its own copy of the weights.
    calls = [MODES[mode](partial(layer, plait_tensors(stored)), *plait_tensors([x])) for _ in range(LAYERS)]
    return lambda: [call() for call in calls]


def workload(spelling: Spelling) -> Workload:
    size = LAYERS * sum(math.prod(shape) * np.dtype(dtype).itemsize for dtype, shape in spelling.stored)
    contenders = {mode: partial(in_plait, spelling, mode) for mode in MODES}
    return Workload(
        f"int4_{spelling.unpack.__name__}", partial(write, spelling), contenders, 2e-5, bytes_read=size
    )


def share(measured: Measurement, mode: str) -> float | None:
    if mode not in measured.seconds or not measured.read_rate:
        return None
    return measured.workload.bytes_read / measured.seconds[mode] / measured.read_rate


def verdicts(some: Sequence[Measurement]) -> list[str]:
    sentences = []
    for mode in MODES:
        shares = {each.workload.name: value for each in some if (value := share(each, mode))}
        target = f"{TARGET:.0%} of the read rate, {mode.removeprefix('plait ')}"
        sentences += verdict(target, shares, lambda value: value >= TARGET, ".0%")
    return sentences


GROUP = Group(
    f"One row by {LAYERS} int4 matrices of {K} by {N}",
    [workload(each) for each in SPELLINGS],
    {
        "MB read": lambda each: figure(each.workload.bytes_read, 1e-6),
        "Read rate GB/s": lambda each: figure(each.read_rate, 1e-9),
        "Traced ms": lambda each: milliseconds(each.seconds.get("plait traced")),
        "Traced share": lambda each: shown(share(each, "plait traced"), ".0%"),
        "Eager ms": lambda each: milliseconds(each.seconds.get("plait eager")),
        "Eager share": lambda each: shown(share(each, "plait eager"), ".0%"),
        "Error": lambda each: shown(max(each.errors.values()), ".0e"),
    },
    verdicts,
)
