"""The reference: each pipeline in f64, with no rounding. Past an edge, the nearest pixel repeats."""

from collections.abc import Sequence

import numpy as np

from pipeline_comparison.pipelines import (
    BINOMIAL,
    DETAIL_GAIN,
    GAUSSIAN,
    HARRIS_K,
    INTENSITIES,
    LUMA,
    PYRAMID_LEVELS,
    RANGE_SIGMA,
    SMALL_HEIGHT,
    SMALL_WIDTH,
    SOBEL_SCALE,
    WINDOW,
)


def filtered(image: np.ndarray, down: Sequence[float], across: Sequence[float], step: int = 1) -> np.ndarray:
    for axis, taps in enumerate((down, across)):
        starts = np.arange(0, image.shape[axis], step) - (len(taps) - 1) // 2
        image = sum(tap * image.take(starts + i, axis, mode="clip") for i, tap in enumerate(taps))
    return image


def resampled(image: np.ndarray, shape: Sequence[int], step: float) -> np.ndarray:
    for axis, length in enumerate(shape):
        whole, part = np.divmod((np.arange(length) + 0.5) * step - 0.5, 1)
        low, high = (image.take(whole.astype(int) + i, axis, mode="clip") for i in (0, 1))
        image = low + part.reshape(-1, *[1] * (image.ndim - axis - 1)) * (high - low)
    return image


def blur(image: np.ndarray) -> np.ndarray:
    return filtered(image, GAUSSIAN, GAUSSIAN)


def harris(image: np.ndarray) -> np.ndarray:
    gray = np.tensordot(LUMA, image, 1)
    dx = SOBEL_SCALE * filtered(gray, (1, 2, 1), (-1, 0, 1))
    dy = SOBEL_SCALE * filtered(gray, (-1, 0, 1), (1, 2, 1))
    xx, yy, xy = (filtered(each, (1, 1, 1), (1, 1, 1)) for each in (dx * dx, dy * dy, dx * dy))
    return (xx * yy - xy**2 - HARRIS_K * (xx + yy) ** 2)[2:-2, 2:-2]


def unsharp(image: np.ndarray) -> np.ndarray:
    gray = np.tensordot(LUMA, image, 1)
    return image * (2 * gray - blur(gray)) / gray


def bilateral(image: np.ndarray) -> np.ndarray:
    neighbours = np.lib.stride_tricks.sliding_window_view(np.pad(image, 2, "edge"), image.shape)
    total, weights = np.zeros((2, *image.shape))
    for position, nearness in WINDOW.items():
        weight = nearness * np.exp(-0.5 * ((neighbours[position] - image) / RANGE_SIGMA) ** 2)
        total += weight * neighbours[position]
        weights += weight
    return total / weights


def resize(image: np.ndarray) -> np.ndarray:
    return resampled(image, (SMALL_HEIGHT, SMALL_WIDTH), len(image) / SMALL_HEIGHT)


def local_laplacian(image: np.ndarray) -> np.ndarray:
    def collapsed(gray: np.ndarray, remapped: np.ndarray, levels: int) -> np.ndarray:
        shares = np.maximum(0, 1 - abs(gray[..., None] * (INTENSITIES - 1) - np.arange(INTENSITIES)))
        if levels == 1:
            return (shares * remapped).sum(-1)
        small_gray, small = (filtered(each, BINOMIAL, BINOMIAL, 2) for each in (gray, remapped))
        detail = (shares * (remapped - resampled(small, gray.shape, 0.5))).sum(-1)
        return detail + resampled(collapsed(small_gray, small, levels - 1), gray.shape, 0.5)

    gray = np.tensordot(LUMA, image, 1)
    distance = gray[..., None] - np.linspace(0, 1, INTENSITIES)
    remapped = gray[..., None] + DETAIL_GAIN * distance * np.exp(-0.5 * (distance * (INTENSITIES - 1)) ** 2)
    return np.clip(image * collapsed(gray, remapped, PYRAMID_LEVELS) / gray, 0, 1)
