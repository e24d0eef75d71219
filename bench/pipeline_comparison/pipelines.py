"""The pipelines' inputs and constants. in_numpy.py defines what each computes."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

HEIGHT, WIDTH = 1080, 1920
SMALL_HEIGHT, SMALL_WIDTH = 720, 1280

LUMA = (0.299, 0.587, 0.114)
SIGMA = 1.5  # in pixels, for every Gaussian
BELL = [math.exp(-0.5 * (offset / SIGMA) ** 2) for offset in range(-3, 4)]
GAUSSIAN = [each / sum(BELL) for each in BELL]
BINOMIAL = [1 / 8, 3 / 8, 3 / 8, 1 / 8]

HARRIS_K = 0.04
SOBEL_SCALE = 1 / 12  # as in OpenCV's cornerHarris

RANGE_SIGMA = 25.0  # in gray levels
# Each position in the bilateral filter's window, as row and column, has a weight for its distance. The
# window is the disc that OpenCV takes for a diameter of 5.
WINDOW = {
    (i, j): BELL[1 + i] * BELL[1 + j] for i in range(5) for j in range(5) if math.dist((i, j), (2, 2)) <= 2
}

INTENSITIES, PYRAMID_LEVELS = 8, 6
DETAIL_GAIN = 1.0


@dataclass(frozen=True)
class Pipeline:
    layout: Literal["interleaved", "planar", "gray"]  # u8[y, x, 3], f32[3, y, x] or u8[y, x]
    result_shape: tuple[int, ...]
    # The most that an element may differ from the reference. That is not rounded, so a u8 takes over 0.5.
    tolerance: float


PIPELINES = {
    "blur": Pipeline("interleaved", (HEIGHT, WIDTH, 3), 0.51),
    "harris": Pipeline("planar", (HEIGHT - 4, WIDTH - 4), 1e-7),
    "unsharp": Pipeline("planar", (3, HEIGHT, WIDTH), 1e-5),
    "bilateral": Pipeline("gray", (HEIGHT, WIDTH), 0.51),
    "resize": Pipeline("interleaved", (SMALL_HEIGHT, SMALL_WIDTH, 3), 0.51),
    "local_laplacian": Pipeline("planar", (3, HEIGHT, WIDTH), 1e-4),
}


def photo() -> np.ndarray:
    """Smooth shading, boxes with sharp edges, and noise, as f32[3, y, x]. No pixel is black."""
    random = np.random.default_rng(0)
    y, x = np.ogrid[:HEIGHT, :WIDTH]
    phases = random.uniform(0, 2 * np.pi, (2, 3, 1, 1))
    image = 0.5 + 0.25 * np.sin(x / 210 + phases[0]) * np.sin(y / 130 + phases[1])
    for top, left, height, width in random.integers(0, (HEIGHT, WIDTH, 300, 300), (200, 4)):
        image[:, top : top + height, left : left + width] += random.normal(0, 0.1) + random.normal(
            0, 0.04, (3, 1, 1)
        )
    return np.clip(image + random.normal(0, 0.02, image.shape), 0.02, 1).astype(np.float32)


def input_for(name: str) -> np.ndarray:
    layout = PIPELINES[name].layout
    if layout == "planar":
        return photo()
    image = np.tensordot(LUMA, photo(), 1) if layout == "gray" else np.moveaxis(photo(), 0, -1)
    return np.rint(255 * image).astype(np.uint8, order="C")
