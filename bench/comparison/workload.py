"""A workload as plait's contender lists it, and the files that hold its inputs."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

GROUPS = ("fusion", "varied", "contractions", "libraries", "decoding")
GPU_GROUPS = ("libraries", "decoding")
SIZES = ("regular", "odd")
ODD_SUFFIX = "/odd"

# Programs whose time on a CPU goes into arithmetic, so that it should fall with each added thread.
COMPUTE_BOUND = (
    "bias_gelu",
    "black_scholes",
    "nbody",
    "kmeans_assign",
    "monte_carlo",
    "gelu_backward",
    "matmul",
    "linear_gelu",
    "causal_attention",
)

# PyTorch runs these by torch_libraries.py. torch.compile would call the same libraries, and is not asked.
ATTENTION = ("attention_bf16", "causal_attention_bf16", "attention_backward_bf16")
CONVOLUTIONS = ("conv_bf16", "conv_nhwc_bf16")
ON_TENSOR_CORES = ATTENTION + CONVOLUTIONS

# A GPU's inputs are too large to pass through files, so they repeat, with a period that is prime.
GPU_INPUT_PERIOD = 4_194_301

DTYPES = {"u8": "uint8", "i32": "int32", "i64": "int64", "u64": "uint64", "f32": "float32", "f64": "float64"}


@dataclass(frozen=True)
class Input:
    shape: list[int]
    dtype: str
    bound: int  # of integers; floats are normal draws

    def draw(self, generator: np.random.Generator, count: int) -> np.ndarray:
        if self.dtype == "bf16":  # NumPy has none, so it is the upper half of an f32, as two bytes of void
            bits = generator.standard_normal(count, np.float32).view(np.uint32)
            return (bits >> 16).astype(np.uint16).view("V2")
        if self.bound:
            return generator.integers(self.bound, size=count, dtype=DTYPES[self.dtype])
        return generator.standard_normal(count, DTYPES[self.dtype])


@dataclass(frozen=True)
class Workload:
    name: str
    group: str
    inputs: list[Input]

    @property
    def program(self) -> str:
        return self.name.removesuffix(ODD_SUFFIX)

    @property
    def size(self) -> str:
        return "odd" if self.name.endswith(ODD_SUFFIX) else "regular"

    @property
    def operations(self) -> int | None:
        """Of the program that is held against the FMA peak."""
        if self.program != "matmul":
            return None
        left, right = self.inputs
        return 2 * math.prod(left.shape) * right.shape[1]

    def write_inputs(self, folder: Path, device: str) -> None:
        for stale in folder.glob("*.npy"):
            stale.unlink()
        generator = np.random.default_rng(0)
        for index, each in enumerate(self.inputs):
            count = math.prod(each.shape) if device == "cpu" else min(math.prod(each.shape), GPU_INPUT_PERIOD)
            np.save(folder / f"input{index}.npy", each.draw(generator, count))
        (folder / "shapes.json").write_text(json.dumps([each.shape for each in self.inputs]))


# It has contenders of its own: see decoding.py.
GPT2_DECODING = Workload("gpt2_decoding", "decoding", [])


def parse_workload(fields: dict[str, Any]) -> Workload:
    return Workload(fields["name"], fields["group"], [Input(**each) for each in fields["inputs"]])
