"""Gradients of convolutions and of attention in f32, for a given cotangent: their time and their memory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from comparison.kept import kept_folder
from comparison.peer import Call
from comparison.report import figure, shown
from network_comparison.report import BESIDE_PEERS, speedups, verdict
from network_comparison.runtimes import plait_tensors, torch_tensors, traced
from network_comparison.workload import Group, Measurement, Workload, link_files, save_case

MEMORY_TARGET = 1.2

Shapes = Sequence[tuple[int, ...]]


@dataclass(frozen=True)
class Convolution:
    """Its inputs are x, the weight and the cotangent. A gradient's time does not include a forward pass."""

    wanted: tuple[bool, bool]  # the gradients of x and of the weight; with neither, the forward pass
    outputs: int = 64
    stride: int = 1

    @property
    def shapes(self) -> Shapes:
        side = 56 // self.stride
        return (16, 64, 56, 56), (self.outputs, 64, 3, 3), (16, self.outputs, side, side)

    def in_plait(self, *inputs: np.ndarray) -> Call:
        import plait as pl

        def run(x: Any, weight: Any, cotangent: Any) -> Any:
            y, pullback = pl.vjp(partial(pl.conv2d, stride=self.stride, padding=1), x, weight)
            return [
                each for each, wanted in zip(pullback(cotangent), self.wanted, strict=True) if wanted
            ] or [y]

        return traced(run, *plait_tensors(inputs))

    def in_torch(self, *inputs: np.ndarray) -> Call:
        import torch

        x, weight, cotangent = torch_tensors(inputs)
        if not any(self.wanted):
            return lambda: [torch.conv2d(x, weight, stride=self.stride, padding=1)]
        operands = (x.requires_grad_(self.wanted[0]), weight.requires_grad_(self.wanted[1]))
        y = torch.conv2d(*operands, stride=self.stride, padding=1)
        leaves = [each for each in operands if each.requires_grad]
        return lambda: torch.autograd.grad(y, leaves, cotangent, retain_graph=True)


@dataclass(frozen=True)
class Attention:
    """Its inputs are q, k, v and the cotangent. A call makes both passes, and returns both's results."""

    causal: bool
    shapes: Shapes = ((1, 8, 4096, 64),) * 4

    def in_plait(self, *inputs: np.ndarray) -> Call:
        import plait as pl

        def run(q: Any, k: Any, v: Any, cotangent: Any) -> Any:
            y, pullback = pl.vjp(partial(pl.attention, causal=self.causal), q, k, v)
            return [y, *pullback(cotangent)]

        return traced(run, *plait_tensors(inputs))

    def in_torch(self, *inputs: np.ndarray) -> Call:
        import torch

        *leaves, cotangent = torch_tensors(inputs)
        for each in leaves:
            each.requires_grad_()

        def call() -> list[Any]:
            y = torch.nn.functional.scaled_dot_product_attention(*leaves, is_causal=self.causal)
            return [y.detach(), *torch.autograd.grad(y, leaves, cotangent)]

        return call


CASES: dict[str, Convolution | Attention] = {
    "conv_forward": Convolution((False, False)),
    "conv_input": Convolution((True, False)),
    "conv_weight": Convolution((False, True)),
    "conv_both": Convolution((True, True)),
    "conv_strided_both": Convolution((True, True), outputs=128, stride=2),
    "attention_full": Attention(causal=False),
    "attention_causal": Attention(causal=True),
}


def compute(case: str, folder: Path) -> None:
    """The expected results are PyTorch's in f64."""
    rng = np.random.default_rng(0)
    inputs = [rng.standard_normal(shape, np.float32) for shape in CASES[case].shapes]
    results = CASES[case].in_torch(*(each.astype(float) for each in inputs))()
    save_case(folder, inputs, [each.float().numpy() for each in results])


def write(case: str, folder: Path) -> None:
    link_files(kept_folder(case, partial(compute, case), Path(__file__)), folder)


def workload(case: str) -> Workload:
    contenders = {"plait": CASES[case].in_plait, "PyTorch": CASES[case].in_torch}
    return Workload(f"gradient_{case}", partial(write, case), contenders, 1e-4, measures_memory=True)


def megabytes_of(contender: str) -> Callable[[Measurement], str | None]:
    return lambda each: figure(each.peak_bytes.get(contender), 1e-6)


def memory_ratio(measured: Measurement) -> float | None:
    ours, theirs = map(measured.peak_bytes.get, ("plait", "PyTorch"))
    return ours / theirs if ours is not None and theirs else None


def verdicts(some: Sequence[Measurement]) -> list[str]:
    """The forward pass is there only to compare with."""
    some = [each for each in some if not each.workload.name.endswith("forward")]
    memory = {each.workload.name: ratio for each in some if (ratio := memory_ratio(each)) is not None}
    return [
        *verdict("PyTorch's speed", speedups(some), lambda ratio: ratio >= 1, ".2f"),
        *verdict(
            f"At most {MEMORY_TARGET} times its memory", memory, lambda ratio: ratio <= MEMORY_TARGET, ".2f"
        ),
    ]


GROUP = Group(
    "Gradients: 3 by 3 convolutions of f32[16, 64, 56, 56], and attention over f32[1, 8, 4096, 64]",
    [workload(case) for case in CASES],
    BESIDE_PEERS
    | {
        "plait MB": megabytes_of("plait"),
        "PyTorch MB": megabytes_of("PyTorch"),
        "Memory / PyTorch's": lambda each: shown(memory_ratio(each), ".2f"),
    },
    verdicts,
)
