"""ONNX files: the five models as PyTorch's two exporters write them, and three that are published."""

import os
import shutil
from collections.abc import Callable, Sequence
from functools import cache, partial
from importlib import import_module
from pathlib import Path

import numpy as np

from comparison.kept import kept_output
from comparison.peer import Call
from import_comparison.models import MASK, MODELS, Input, arrays_for
from import_comparison.workload import Bind, Workload
from network_comparison.runtimes import in_onnx_runtime, plait_tensors

# A link to the model's folder. Links to its files would not do: external data may not lie elsewhere.
SOURCE = "model"
ONNX = f"{SOURCE}/model.onnx"
SENTENCES = (
    Input("input_ids", ("batch", "length"), 30000),
    MASK,
    Input("token_type_ids", ("batch", "length"), 1),
)


def in_plait() -> Bind:
    import plait as pl

    load = cache(pl.load_onnx)

    def bind(*inputs: np.ndarray) -> Call:
        return partial(load(ONNX), *plait_tensors(inputs))

    return bind


def in_peer() -> Bind:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import_module("onnxruntime")
    return partial(in_onnx_runtime, ONNX)


def write_exported(name: str, exporter: str, folder: Path) -> None:
    kept = kept_output(f"{name}_{exporter}", "import_comparison.write_onnx", name, exporter)
    (folder / SOURCE).symlink_to(kept)


def write_published(repository: str, file: str, folder: Path) -> None:
    from huggingface_hub import hf_hub_download

    (folder / SOURCE).mkdir()
    shutil.copy(hf_hub_download(repository, file), folder / ONNX)


def phonemes(count: int) -> list[np.ndarray]:
    """A voice takes ids with a blank after each, their number, and the scales of noise and length."""
    ids = np.zeros((1, 2 * count), np.int64)
    ids[0, ::2] = np.random.default_rng(0).integers(14, 40, count)
    return [ids, np.array([2 * count]), np.array([0, 1, 0], np.float32)]


def workload(
    name: str,
    write: Callable[[Path], None],
    inputs: Sequence[Callable[[], list[np.ndarray]]],
    tolerance: float = 1e-4,
) -> Workload:
    contenders = {"ONNX Runtime": in_peer, "plait": in_plait}
    return Workload(f"onnx_{name}", contenders, "ONNX Runtime", "ONNX Runtime", inputs, tolerance, write)


def embedder(name: str, file: str, tolerance: float) -> Workload:
    sizes = ({"batch": 8, "length": 128}, {"batch": 3, "length": 19})
    write = partial(write_published, "Xenova/all-MiniLM-L6-v2", file)
    return workload(name, write, [partial(arrays_for, SENTENCES, each) for each in sizes], tolerance)


WORKLOADS = [
    *(
        workload(
            f"{name}_{exporter}",
            partial(write_exported, name, exporter),
            [partial(arrays_for, model.inputs, sizes) for sizes in (model.sizes, model.other_sizes)],
        )
        for name, model in MODELS.items()
        for exporter in ("dynamo", "torchscript")
    ),
    embedder("minilm_f32", "onnx/model.onnx", 1e-4),
    # It rounds its activations to 8 bits, so a difference in a last bit may move one by a whole step.
    # On the timed inputs, ONNX Runtime's results with and without its optimizations differ by 0.13.
    embedder("minilm_quantized", "onnx/model_quantized.onnx", 0.2),
    workload(
        "piper",
        partial(
            write_published, "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
        ),
        [partial(phonemes, 50), partial(phonemes, 11)],
        1e-3,
    ),
]
