"""The pipelines in plait, as a user of NumPy would write them."""

from collections.abc import Callable

import plait as pl
from pipeline_comparison.pipelines import (
    BINOMIAL,
    DETAIL_GAIN,
    GAUSSIAN,
    HARRIS_K,
    INTENSITIES,
    LUMA,
    PYRAMID_LEVELS,
    RANGE_SIGMA,
    SOBEL_SCALE,
    WINDOW,
)


def to_gray(image: pl.Tensor) -> pl.Tensor:
    return LUMA[0] * image[0] + LUMA[1] * image[1] + LUMA[2] * image[2]


def to_bytes(x: pl.Tensor) -> pl.Tensor:
    return pl.round(x).astype(pl.uint8)


def weighted(taps: list[float], term: Callable[[int], pl.Tensor]) -> pl.Tensor:
    first, *rest = (tap * term(i) for i, tap in enumerate(taps))
    return sum(rest, first)


def gaussian(x: pl.Tensor) -> pl.Tensor:
    height, width = x.shape[:2]
    x = pl.pad(x, [(3, 3), (3, 3), (0, 0)][: x.ndim], "edge")
    down = weighted(GAUSSIAN, lambda i: x[i : i + height])
    return weighted(GAUSSIAN, lambda i: down[:, i : i + width])


def blur(image: pl.Tensor) -> pl.Tensor:
    return to_bytes(gaussian(image.astype(pl.float32)))


def box_sum(x: pl.Tensor) -> pl.Tensor:
    x = x[:-2] + x[1:-1] + x[2:]
    return x[:, :-2] + x[:, 1:-1] + x[:, 2:]


def harris(image: pl.Tensor) -> pl.Tensor:
    gray = to_gray(image)
    across, down = gray[:, 2:] - gray[:, :-2], gray[2:] - gray[:-2]
    dx = SOBEL_SCALE * (across[:-2] + 2 * across[1:-1] + across[2:])
    dy = SOBEL_SCALE * (down[:, :-2] + 2 * down[:, 1:-1] + down[:, 2:])
    xx, yy, xy = box_sum(dx * dx), box_sum(dy * dy), box_sum(dx * dy)
    return xx * yy - xy**2 - HARRIS_K * (xx + yy) ** 2


def unsharp(image: pl.Tensor) -> pl.Tensor:
    gray = to_gray(image)
    sharp = 2 * gray - gaussian(gray)
    return image * (sharp / gray)


def bilateral(image: pl.Tensor) -> pl.Tensor:
    height, width = image.shape
    centre = image.astype(pl.float32)
    padded = pl.pad(centre, 2, "edge")
    total, weights = pl.zeros_like(centre), pl.zeros_like(centre)
    for (i, j), nearness in WINDOW.items():
        neighbour = padded[i : i + height, j : j + width]
        weight = nearness * pl.exp(-0.5 / RANGE_SIGMA**2 * (neighbour - centre) ** 2)
        total += weight * neighbour
        weights += weight
    return to_bytes(total / weights)


def resize(image: pl.Tensor) -> pl.Tensor:
    height, width, _ = image.shape
    planes = pl.interpolate(pl.moveaxis(image, -1, 0), (height * 2 // 3, width * 2 // 3), mode="bilinear")
    return pl.moveaxis(planes, 0, -1).copy()  # a view would leave the pixels planar in memory


def downsample(x: pl.Tensor) -> pl.Tensor:
    _, height, width = x.shape
    x = pl.pad(x, [(0, 0), (1, 2), (1, 2)], "edge")
    down = weighted(BINOMIAL, lambda i: x[:, i : i + height : 2])
    return weighted(BINOMIAL, lambda i: down[:, :, i : i + width : 2])


def upsample(x: pl.Tensor, like: pl.Tensor) -> pl.Tensor:
    doubled = pl.interpolate(x, (2 * x.shape[1], 2 * x.shape[2]), mode="bilinear")
    return doubled[:, : like.shape[1], : like.shape[2]]


def pyramid(x: pl.Tensor) -> list[pl.Tensor]:
    levels = [x]
    while len(levels) < PYRAMID_LEVELS:
        levels.append(downsample(levels[-1]))
    return levels


def at_intensity(planes: pl.Tensor, gray: pl.Tensor) -> pl.Tensor:
    position = gray * (INTENSITIES - 1)
    index = pl.clip(position.astype(pl.int32), 0, INTENSITIES - 2)
    low, high = pl.take_along_axis(planes, index, 0), pl.take_along_axis(planes, index + 1, 0)
    return low + (position - index) * (high - low)


def local_laplacian(image: pl.Tensor) -> pl.Tensor:
    gray = to_gray(image)[None]
    distance = gray - pl.linspace(0, 1, INTENSITIES)[:, None, None]
    remapped = pyramid(gray + DETAIL_GAIN * distance * pl.exp(-0.5 * (distance * (INTENSITIES - 1)) ** 2))
    grays = pyramid(gray)
    result = at_intensity(remapped[-1], grays[-1])
    for level in reversed(range(PYRAMID_LEVELS - 1)):
        laplacian = remapped[level] - upsample(remapped[level + 1], remapped[level])
        result = upsample(result, grays[level]) + at_intensity(laplacian, grays[level])
    return pl.clip(image * (result / gray), 0, 1)
