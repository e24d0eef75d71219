"""Filters of 8-bit images. One in colour has its three channels last."""

from itertools import product
from typing import Any

import numpy as np

from program_comparison.program import AFTER, BEFORE, INNER, Arrays, Program, along

TAPS = (0.036, 0.11, 0.216, 0.276, 0.216, 0.11, 0.036)
RADIUS = 2
# A level that is nearly halfway between two may round to either.
OFF_BY_ONE = 1.5 / 255


def to_bytes(levels: Any) -> Any:
    return (levels + 0.5).clip(0, 255).astype(np.uint8)


def sum_of_3x3(x: Any) -> Any:
    down = x[BEFORE] + x[INNER] + x[AFTER]
    return down[:, BEFORE] + down[:, INNER] + down[:, AFTER]


def harris(xp: Any, image: Any) -> Any:
    rgb = image.astype(np.float32) / 255
    luma = 0.299 * rgb[..., 0] + 0.587 * rgb[..., 1] + 0.114 * rgb[..., 2]
    above, below, left, right = luma[BEFORE], luma[AFTER], luma[:, BEFORE], luma[:, AFTER]
    dy = (
        below[:, BEFORE]
        + 2 * below[:, INNER]
        + below[:, AFTER]
        - above[:, BEFORE]
        - 2 * above[:, INNER]
        - above[:, AFTER]
    ) / 12
    dx = (right[BEFORE] + 2 * right[INNER] + right[AFTER] - left[BEFORE] - 2 * left[INNER] - left[AFTER]) / 12
    xx, yy, xy = map(sum_of_3x3, (dx * dx, dy * dy, dx * dy))
    return xx * yy - xy * xy - 0.04 * xp.square(xx + yy)


def gaussian_along(xp: Any, x: Any, axis: int) -> Any:
    padding = [(0, 0)] * x.ndim
    padding[axis] = (len(TAPS) // 2, len(TAPS) // 2)
    padded, length = xp.pad(x, padding, mode="edge"), x.shape[axis]
    total = TAPS[0] * padded[along(axis, slice(length))]
    for tap in range(1, len(TAPS)):
        total += TAPS[tap] * padded[along(axis, slice(tap, tap + length))]
    return total


def blur_rgb(xp: Any, image: Any) -> Any:
    return to_bytes(gaussian_along(xp, gaussian_along(xp, image.astype(np.float32), 0), 1))


def bilateral(xp: Any, image: Any) -> Any:
    centre = image.astype(np.float32)
    padded = xp.pad(centre, RADIUS, mode="reflect")
    height, width = centre.shape
    weighted, weights = xp.zeros_like(centre), xp.zeros_like(centre)
    for dy, dx in product(range(-RADIUS, RADIUS + 1), repeat=2):
        pixel = padded[RADIUS + dy : RADIUS + dy + height, RADIUS + dx : RADIUS + dx + width]
        weight = xp.exp(xp.square(pixel - centre) * (-1 / 800) - (dy * dy + dx * dx) / 8)
        weighted += weight * pixel
        weights += weight
    return to_bytes(weighted / weights)


def shrink_along(xp: Any, x: Any, axis: int, length: int) -> Any:
    position = (xp.arange(length, dtype=np.float32) + 0.5) * (x.shape[axis] / length) - 0.5
    below = xp.floor(position).astype(np.int32)
    above = xp.minimum(below + 1, x.shape[axis] - 1)
    share = (position - xp.floor(position)).reshape((length, 1, 1) if axis == 0 else (length, 1))
    return (1 - share) * xp.take(x, below, axis) + share * xp.take(x, above, axis)


def resize_rgb(xp: Any, image: Any) -> Any:
    return to_bytes(shrink_along(xp, shrink_along(xp, image.astype(np.float32), 0, 720), 1, 1280))


def colour_image(random: np.random.Generator) -> Arrays:
    """Smooth waves, the edges of a chessboard, and noise."""
    row, column, channel = np.ogrid[:1080, :1920, :3]
    waves = 90 * np.cos(row / 23) * np.sin(column / (37 + channel))
    board = 25 * ((row // 64 ^ column // 64) & 1)
    return (random.normal(128 + waves + board, 6).clip(0, 255).astype(np.uint8),)


PROGRAMS = [
    Program(harris, colour_image, 1e-4),
    Program(blur_rgb, colour_image, OFF_BY_ONE),
    Program(bilateral, lambda random: (colour_image(random)[0][..., 1].copy(),), OFF_BY_ONE),
    Program(resize_rgb, colour_image, OFF_BY_ONE),
]
