"""Ways in which users unpack 4-bit weights. Each function takes plait or NumPy, and the stored arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

K, N = 4096, 14336  # the inputs and outputs of a layer of Llama 3 8B
BLOCK = 32  # the weights that share a scale
GPTQ_BLOCK = 128


@dataclass(frozen=True)
class Spelling:
    unpack: Callable[..., Any]  # returns f32[N, K] or f32[K, N]
    stored: Sequence[tuple[str, tuple[int, ...]]]  # the dtype and shape of each array


def nibbles(xp: Any, packed: Any) -> Any:
    return xp.stack([packed & 15, packed >> 4], axis=-1)


def in_blocks(xp: Any, q: Any) -> Any:
    return q.reshape(N, K // BLOCK, BLOCK).astype(xp.float32)


def scaled(xp: Any, blocks: Any, scales: Any) -> Any:
    return (blocks * scales.astype(xp.float32)[..., None]).reshape(N, K)


def interleaved(xp: Any, packed: Any, scales: Any) -> Any:
    return scaled(xp, in_blocks(xp, nibbles(xp, packed)) - 8, scales)


def block_halves(xp: Any, packed: Any, scales: Any) -> Any:
    """The low nibbles are the first half of a block, as in GGUF's Q4_0."""
    return scaled(xp, xp.concat([packed & 15, packed >> 4], axis=-1).astype(xp.float32) - 8, scales)


def row_halves(xp: Any, packed: Any, scales: Any) -> Any:
    return scaled(xp, in_blocks(xp, xp.concat([packed & 15, packed >> 4], axis=1)) - 8, scales)


def words(xp: Any, packed: Any, scales: Any) -> Any:
    shifts = xp.arange(0, 32, 4, dtype=xp.uint32)
    return scaled(xp, in_blocks(xp, (packed[..., None] >> shifts) & 15) - 8, scales)


def zero_points(xp: Any, packed: Any, scales: Any, zeros: Any) -> Any:
    return scaled(xp, in_blocks(xp, nibbles(xp, packed)) - (zeros & 15).astype(xp.float32)[..., None], scales)


def minimums(xp: Any, packed: Any, scales: Any, least: Any) -> Any:
    scales, least = (each.astype(xp.float32)[..., None] for each in (scales, least))
    return (in_blocks(xp, nibbles(xp, packed)) * scales + least).reshape(N, K)


def sign_extended(xp: Any, packed: Any, scales: Any) -> Any:
    return scaled(xp, in_blocks(xp, xp.stack([(packed << 4) >> 4, packed >> 4], axis=-1)), scales)


def divided(xp: Any, packed: Any, scales: Any) -> Any:
    return scaled(xp, in_blocks(xp, xp.stack([packed % 16, packed // 16], axis=-1)) - 8, scales)


def looked_up(xp: Any, packed: Any, scales: Any, table: Any) -> Any:
    """A nibble chooses one of 16 levels, as in NF4."""
    return scaled(xp, in_blocks(xp, table[nibbles(xp, packed).astype(xp.int32)]), scales)


def repeated_scales(xp: Any, packed: Any, scales: Any) -> Any:
    """The scales are applied after the reshape, and the offset in integers."""
    q = nibbles(xp, packed).reshape(N, K).astype(xp.int8) - 8
    return q.astype(xp.float32) * xp.repeat(scales.astype(xp.float32), BLOCK, axis=1)


def kn_interleaved(xp: Any, packed: Any, scales: Any) -> Any:
    """A byte holds two rows of a column."""
    q = xp.stack([packed & 15, packed >> 4], axis=1).reshape(K // BLOCK, BLOCK, N)
    return ((q.astype(xp.float32) - 8) * scales.astype(xp.float32)[:, None]).reshape(K, N)


def kn_columns(xp: Any, packed: Any, scales: Any) -> Any:
    """A byte holds two columns of a row."""
    q = nibbles(xp, packed).reshape(K, N)
    return (q.astype(xp.float32) - 8) * xp.repeat(scales.astype(xp.float32), BLOCK, axis=0)


def kn_gptq(xp: Any, packed: Any, scales: Any, packed_zeros: Any) -> Any:
    """A word holds eight rows of a column. The zero points are packed too, along the columns."""
    shifts = xp.arange(0, 32, 4, dtype=xp.int32)
    q = ((packed[:, None, :] >> shifts[None, :, None]) & 15).reshape(K // GPTQ_BLOCK, GPTQ_BLOCK, N)
    zeros = ((packed_zeros[..., None] >> shifts) & 15).reshape(K // GPTQ_BLOCK, 1, N)
    return ((q - zeros).astype(xp.float32) * scales.astype(xp.float32)[:, None]).reshape(K, N)


BYTES = ("uint8", (N, K // 2))
SCALES = ("float16", (N, K // BLOCK))
KN_SCALES = ("float16", (K // BLOCK, N))

SPELLINGS = [
    Spelling(interleaved, [BYTES, SCALES]),
    Spelling(block_halves, [("uint8", (N, K // BLOCK, BLOCK // 2)), SCALES]),
    Spelling(row_halves, [BYTES, SCALES]),
    Spelling(words, [("uint32", (N, K // 8)), SCALES]),
    Spelling(zero_points, [BYTES, SCALES, ("uint8", (N, K // BLOCK))]),
    Spelling(minimums, [BYTES, SCALES, SCALES]),
    Spelling(sign_extended, [("int8", (N, K // 2)), SCALES]),
    Spelling(divided, [BYTES, SCALES]),
    Spelling(looked_up, [BYTES, SCALES, ("float32", (16,))]),
    Spelling(repeated_scales, [BYTES, SCALES]),
    Spelling(kn_interleaved, [("uint8", (K // 2, N)), KN_SCALES]),
    Spelling(kn_columns, [("uint8", (K, N // 2)), KN_SCALES]),
    Spelling(
        kn_gptq,
        [("int32", (K // 8, N)), ("float16", (K // GPTQ_BLOCK, N)), ("int32", (K // GPTQ_BLOCK, N // 8))],
    ),
]
