"""The networks as a user of plait would write them. Weights have the names that PyTorch gives them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import plait as pl


@dataclass(frozen=True)
class Weights:
    """Those under a prefix, with the layers that they can be applied as."""

    tensors: Mapping[str, pl.Tensor]
    prefix: str = ""

    def __truediv__(self, name: str | int) -> "Weights":
        return Weights(self.tensors, f"{self.prefix}{name}.")

    def __getitem__(self, name: str) -> pl.Tensor:
        return self.tensors[self.prefix + name]

    def numbered(self) -> list["Weights"]:
        """The children named 0, 1, 2 and so on."""
        names = {
            key.removeprefix(self.prefix).split(".")[0] for key in self.tensors if key.startswith(self.prefix)
        }
        return [self / index for index in range(len(names))]

    @property
    def bias(self) -> pl.Tensor | None:
        return self.tensors.get(f"{self.prefix}bias")

    def linear(self, x: pl.Tensor) -> pl.Tensor:
        return pl.linear(x, self["weight"], self.bias)

    def conv(self, x: pl.Tensor, stride: int = 1) -> pl.Tensor:
        """It is padded by half its window, and its weight's shape says how many groups it has."""
        _, inputs, window, *_ = map(int, self["weight"].shape)
        convolve = pl.conv1d if x.ndim == 3 else pl.conv2d
        return convolve(x, self["weight"], self.bias, stride, window // 2, groups=int(x.shape[1]) // inputs)

    def layer_norm(self, x: pl.Tensor, eps: float = 1e-5) -> pl.Tensor:
        return pl.layer_norm(x, self["weight"], self.bias, eps=eps)

    def batch_norm(self, x: pl.Tensor) -> pl.Tensor:
        return pl.batch_norm(x, self["running_mean"], self["running_var"], self["weight"], self.bias)


def self_attention(
    x: pl.Tensor, projections: list[Weights], heads: int, mask: pl.Tensor | None = None
) -> pl.Tensor:
    batch, length, _ = x.shape
    q, k, v = (each.linear(x).reshape(batch, length, heads, -1).swapaxes(1, 2) for each in projections)
    return pl.attention(q, k, v, mask=mask).swapaxes(1, 2).reshape(x.shape)


def minilm(w: Weights, tokens: pl.Tensor, mask: pl.Tensor) -> pl.Tensor:
    eps, tables = 1e-12, w / "embeddings"
    x = tables["word_embeddings.weight"][tokens] + tables["token_type_embeddings.weight"][0]
    x = (tables / "LayerNorm").layer_norm(x + tables["position_embeddings.weight"][: tokens.shape[1]], eps)
    for layer in (w / "encoder.layer").numbered():
        projections = [layer / f"attention.self.{name}" for name in ("query", "key", "value")]
        mixed = self_attention(x, projections, heads=12, mask=mask[:, None, None, :] != 0)
        x = x + (layer / "attention.output.dense").linear(mixed)
        x = (layer / "attention.output.LayerNorm").layer_norm(x, eps)
        x = x + (layer / "output.dense").linear(pl.gelu((layer / "intermediate.dense").linear(x)))
        x = (layer / "output.LayerNorm").layer_norm(x, eps)
    return x


def whisper(w: Weights, spectrogram: pl.Tensor) -> pl.Tensor:
    x = pl.gelu((w / "conv1").conv(spectrogram))
    x = pl.gelu((w / "conv2").conv(x, stride=2)).mT + w["embed_positions.weight"]
    for layer in (w / "layers").numbered():
        projections = [layer / f"self_attn.{name}_proj" for name in "qkv"]
        mixed = self_attention((layer / "self_attn_layer_norm").layer_norm(x), projections, heads=6)
        x = x + (layer / "self_attn.out_proj").linear(mixed)
        hidden = (layer / "fc1").linear((layer / "final_layer_norm").layer_norm(x))
        x = x + (layer / "fc2").linear(pl.gelu(hidden))
    return (w / "layer_norm").layer_norm(x)


def mobilenet(w: Weights, image: pl.Tensor) -> pl.Tensor:
    def activated(x: pl.Tensor, conv: Weights, norm: Weights, stride: int = 1) -> pl.Tensor:
        return pl.clip(norm.batch_norm(conv.conv(x, stride)), 0, 6)

    first, *stages = (w / "blocks").numbered()
    x = activated(image, w / "conv_stem", w / "bn1", stride=2)
    x = activated(x, first / "0.conv_dw", first / "0.bn1")
    x = (first / "0.bn2").batch_norm((first / "0.conv_pw").conv(x))
    for stage, stride in zip(stages, (2, 2, 2, 1, 2, 1), strict=True):
        for index, block in enumerate(stage.numbered()):
            y = activated(x, block / "conv_pw", block / "bn1")
            y = activated(y, block / "conv_dw", block / "bn2", stride if index == 0 else 1)
            y = (block / "bn3").batch_norm((block / "conv_pwl").conv(y))
            x = y if index == 0 else x + y
    return (w / "classifier").linear(activated(x, w / "conv_head", w / "bn2").mean((2, 3)))


def unet(w: Weights, x: pl.Tensor) -> pl.Tensor:
    def two_convolutions(block: Weights, x: pl.Tensor) -> pl.Tensor:
        x = pl.relu((block / 1).batch_norm((block / 0).conv(x)))
        return pl.relu((block / 4).batch_norm((block / 3).conv(x)))

    *down, bottom = (w / "down").numbered()
    skips = []
    for block in down:
        skips.append(two_convolutions(block, x))
        x = pl.max_pool2d(skips[-1], 2)
    x = two_convolutions(bottom, x)
    for up, merge in zip((w / "up").numbered(), (w / "merge").numbered(), strict=True):
        x = pl.conv_transpose2d(x, up["weight"], up.bias, stride=2)
        x = two_convolutions(merge, pl.concat([skips.pop(), x], axis=1))
    return (w / "head").conv(x)


NETWORKS: dict[str, Callable[..., pl.Tensor]] = {
    each.__name__: each for each in (minilm, whisper, mobilenet, unet)
}
