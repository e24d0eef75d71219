"""Five published models, as PyTorch modules that take and return plain tensors, and inputs for them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Input:
    name: str
    shape: tuple[int | str, ...]  # a name is a dynamic axis
    tokens: int = 0  # if not 0, the elements are integers below this

    def array(self, sizes: Mapping[str, int], generator: np.random.Generator) -> np.ndarray:
        shape = [sizes[each] if isinstance(each, str) else each for each in self.shape]
        if self.name.endswith("attention_mask"):
            # Each row after the first ends in more padding than the one before it.
            return (np.arange(shape[1]) < shape[1] - np.arange(shape[0])[:, None]).astype(np.int64)
        if self.tokens:
            return generator.integers(0, self.tokens, shape)
        return generator.standard_normal(shape, np.float32)

    @property
    def dynamic_axes(self) -> dict[int, str]:
        return {axis: each for axis, each in enumerate(self.shape) if isinstance(each, str)}


def arrays_for(inputs: tuple[Input, ...], sizes: Mapping[str, int]) -> list[np.ndarray]:
    generator = np.random.default_rng(0)
    return [each.array(sizes, generator) for each in inputs]


@dataclass(frozen=True)
class Model:
    repository: str
    architecture: str  # a class of transformers
    inputs: tuple[Input, ...]
    sizes: Mapping[str, int]  # those that are timed
    other_sizes: Mapping[str, int]  # none is 0 or 1, which torch.export would take for fixed

    def module(self) -> Any:
        """It takes the inputs by position, and returns the logits."""
        import torch
        import transformers

        names = [each.name for each in self.inputs]
        options = {"use_cache": False} if any(each.tokens for each in self.inputs) else {}

        class Logits(torch.nn.Module):  # type: ignore[misc]
            def __init__(self, model: Any) -> None:
                super().__init__()
                self.model = model

            def forward(self, *inputs: Any) -> Any:
                return self.model(**dict(zip(names, inputs, strict=True)), **options).logits

        transformers.logging.disable_progress_bar()
        return Logits(getattr(transformers, self.architecture).from_pretrained(self.repository)).eval()

    def tensors(self, sizes: Mapping[str, int]) -> tuple[Any, ...]:
        import torch

        return tuple(map(torch.tensor, arrays_for(self.inputs, sizes)))

    def dynamic_shapes(self) -> Any:
        """As torch.export takes them for `module`, whose one parameter holds all the inputs."""
        import torch

        return (tuple(dict.fromkeys(each.dynamic_axes, torch.export.Dim.DYNAMIC) for each in self.inputs),)


IMAGE = (Input("pixel_values", ("batch", 3, 224, 224)),)
MASK = Input("attention_mask", ("batch", "length"))

MODELS = {
    "resnet50": Model(
        "microsoft/resnet-50", "ResNetForImageClassification", IMAGE, {"batch": 1}, {"batch": 3}
    ),
    "vit": Model(
        "google/vit-base-patch16-224", "ViTForImageClassification", IMAGE, {"batch": 1}, {"batch": 2}
    ),
    "whisper": Model(
        "openai/whisper-tiny",
        "WhisperForConditionalGeneration",
        (
            Input("input_features", ("batch", 80, 3000)),
            Input("decoder_input_ids", ("batch", "decoded"), 50000),
            Input("decoder_attention_mask", ("batch", "decoded")),
        ),
        {"batch": 1, "decoded": 32},
        {"batch": 2, "decoded": 7},
    ),
    "t5": Model(
        "google-t5/t5-small",
        "T5ForConditionalGeneration",
        (
            Input("input_ids", ("batch", "length"), 32000),
            MASK,
            Input("decoder_input_ids", ("batch", "decoded"), 32000),
        ),
        {"batch": 1, "length": 128, "decoded": 32},
        {"batch": 3, "length": 19, "decoded": 7},
    ),
    "gpt2": Model(
        "openai-community/gpt2",
        "GPT2LMHeadModel",
        (Input("input_ids", ("batch", "length"), 50000), MASK),
        {"batch": 1, "length": 128},
        {"batch": 3, "length": 19},
    ),
}
