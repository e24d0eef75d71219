"""Whole networks in f32 and bf16. Every contender takes and returns f32, and is built for the one shape."""

from collections.abc import Sequence
from functools import partial
from itertools import product
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np

from comparison.kept import kept_output
from comparison.peer import Call
from comparison.report import shown
from network_comparison.report import BESIDE_PEERS, speedups, verdict
from network_comparison.runtimes import in_onnx_runtime, in_openvino, plait_tensors, traced
from network_comparison.workload import ONNX, WEIGHTS, Group, Measurement, Prepare, Workload, link_files

CASES = ("minilm_1x16", "minilm_8x128", "whisper", "mobilenet", "unet")
TOLERANCES = {"f32": 1e-4, "bf16": 0.06}
MEAN_TARGET, TARGET = 1.1, 0.9


def write(case: str, folder: Path) -> None:
    link_files(kept_output(case, "network_comparison.torch_networks", case), folder)


def in_plait(case: str, precision: str, *inputs: np.ndarray) -> Call:
    """In bf16, all weights and activations are bf16."""
    import plait as pl
    from network_comparison.plait_networks import NETWORKS, Weights

    dtype = pl.bfloat16 if precision == "bf16" else pl.float32
    weights = Weights(
        {name: each.astype(dtype).eval() for name, each in pl.load_safetensors(WEIGHTS).items()}
    )

    def run(*tensors: Any) -> Any:
        narrowed = (each.astype(dtype) if each.dtype == pl.float32 else each for each in tensors)
        return NETWORKS[case.split("_")[0]](weights, *narrowed).astype(pl.float32)

    return traced(run, *plait_tensors(inputs))


def error(result: np.ndarray, expected: np.ndarray) -> float:
    """Relative, in the Euclidean norm: after many layers in bf16, single elements may be far off."""
    if result.shape != expected.shape:
        return np.inf
    return float(np.linalg.norm(result - expected) / np.linalg.norm(expected))


def workload(precision: str, case: str) -> Workload:
    contenders: dict[str, Prepare] = {
        "plait": partial(in_plait, case, precision),
        # It has no bf16 kernels for the CPU.
        "ONNX Runtime" if precision == "f32" else "ONNX Runtime f32": partial(in_onnx_runtime, ONNX),
        "OpenVINO": partial(in_openvino, ONNX, precision),
    }
    return Workload(
        f"network_{precision}_{case}", partial(write, case), contenders, TOLERANCES[precision], error
    )


def verdicts(some: Sequence[Measurement]) -> list[str]:
    ratios = speedups(some)
    sentences = verdict(
        f"{TARGET} times the better peer on each", ratios, lambda ratio: ratio >= TARGET, ".2f"
    )
    for precision in TOLERANCES:
        if chosen := [ratio for name, ratio in ratios.items() if name.startswith(f"network_{precision}")]:
            mean = geometric_mean(chosen)
            outcome = f"{'met' if mean >= MEAN_TARGET else 'missed'}, at {mean:.2f}"
            sentences.append(
                f"{MEAN_TARGET} as the geometric mean of {len(chosen)} in {precision}: {outcome}."
            )
    return sentences


GROUP = Group(
    "Networks",
    [workload(*each) for each in product(TOLERANCES, CASES)],
    BESIDE_PEERS | {"OpenVINO's error": lambda each: shown(each.errors.get("OpenVINO"), ".0e")},
    verdicts,
)
