"""The networks in PyTorch, from which the contenders get their weights, inputs and expected results.

usage: python -m network_comparison.torch_networks NETWORK FOLDER
"""

import sys
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import timm
import torch
import transformers
from safetensors.torch import save_file
from torch import nn

from network_comparison.workload import ONNX, WEIGHTS, save_case

Case = tuple[Any, dict[str, Any]]  # a module, and its arguments by name

# Attention that is spelled out is what the peers recognize and fuse. PyTorch exports its own with guards
# against NaN, which hide the pattern.
OPTIONS = {"attn_implementation": "eager", "dtype": torch.float32}


def minilm(batch: int, length: int) -> Case:
    """Each sentence is a token shorter than the one before, and is padded."""
    network = transformers.BertModel.from_pretrained(
        "sentence-transformers/all-MiniLM-L6-v2", add_pooling_layer=False, **OPTIONS
    )
    mask = (torch.arange(length) < length - torch.arange(batch)[:, None]).long()
    return network, {"input_ids": torch.randint(1000, 30000, (batch, length)) * mask, "attention_mask": mask}


def smooth_noise(*shape: int) -> Any:
    """It is closer to a picture or a spectrogram than white noise is."""
    coarse = torch.randn(*shape[:-2], shape[-2] // 8, shape[-1] // 8)
    return nn.functional.interpolate(coarse, shape[-2:], mode="bilinear") + 0.1 * torch.randn(shape)


def whisper() -> Case:
    network = transformers.WhisperModel.from_pretrained("openai/whisper-tiny", **OPTIONS)
    return network.encoder, {"input_features": 0.5 * smooth_noise(1, 1, 80, 3000)[0]}


def mobilenet() -> Case:
    return timm.create_model("mobilenetv2_100.ra_in1k", pretrained=True), {"x": smooth_noise(1, 3, 224, 224)}


def two_convolutions(inputs: int, outputs: int) -> Any:
    layers = []
    for channels in (inputs, outputs):
        layers += [nn.Conv2d(channels, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()]
    return nn.Sequential(*layers)


class UNet(nn.Module):  # type: ignore[misc]
    def __init__(self, widths: list[int], classes: int) -> None:
        super().__init__()
        self.down = nn.ModuleList(two_convolutions(*pair) for pair in pairwise([3, *widths]))
        narrowing = list(pairwise(reversed(widths)))
        self.up = nn.ModuleList(nn.ConvTranspose2d(*pair, 2, stride=2) for pair in narrowing)
        self.merge = nn.ModuleList(two_convolutions(*pair) for pair in narrowing)
        self.head = nn.Conv2d(widths[0], classes, 1)

    def forward(self, x: Any) -> Any:
        skips = []
        for block in self.down[:-1]:
            skips.append(block(x))
            x = nn.functional.max_pool2d(skips[-1], 2)
        x = self.down[-1](x)
        for up, merge in zip(self.up, self.merge, strict=True):
            x = merge(torch.cat([skips.pop(), up(x)], 1))
        return self.head(x)


def unet() -> Case:
    """Its weights are random. The norms get the image's statistics, so that every level counts."""
    network, image = UNet([32, 64, 128, 256, 512], classes=2), smooth_noise(1, 3, 256, 256)
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 1.0
            module.weight.uniform_(0.5, 1.5)
            module.bias.uniform_(0.0, 1.0)
    network(image)
    return network, {"x": image}


CASES: dict[str, Callable[[], Case]] = {
    "minilm_1x16": partial(minilm, 1, 16),
    "minilm_8x128": partial(minilm, 8, 128),
    "whisper": whisper,
    "mobilenet": mobilenet,
    "unet": unet,
}


def main(name: str, folder: Path) -> None:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    network, arguments = CASES[name]()
    network.eval()
    output = network(**arguments)
    expected = output if isinstance(output, torch.Tensor) else output.last_hidden_state
    save_case(folder, [each.numpy() for each in arguments.values()], [expected.numpy()])
    weights = {
        key: each.contiguous() for key, each in network.state_dict().items() if each.is_floating_point()
    }
    save_file(weights, folder / WEIGHTS)
    torch.onnx.export(
        network, (), folder / ONNX, kwargs=arguments, opset_version=20, external_data=False, verbose=False
    )


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
