"""The pipelines that OpenCV has routines for. Each returns its result, which it writes in `out` if it can."""

import cv2
import numpy as np

from pipeline_comparison.pipelines import GAUSSIAN, HARRIS_K, HEIGHT, LUMA, RANGE_SIGMA, SIGMA, WIDTH

TAPS = np.array(GAUSSIAN, np.float32)
# These are allocated once, as a program that handles many frames would.
GRAY, SCRATCH = np.empty((2, HEIGHT, WIDTH), np.float32)


def to_gray(image: np.ndarray) -> np.ndarray:
    """cvtColor takes no planar image."""
    cv2.addWeighted(image[0], LUMA[0], image[1], LUMA[1], 0, GRAY)
    return cv2.scaleAdd(image[2], LUMA[2], GRAY, GRAY)


def blur(image: np.ndarray, out: np.ndarray) -> np.ndarray:
    """GaussianBlur takes a u8 image through fixed point, which is less exact and measured slower."""
    return cv2.sepFilter2D(image, -1, TAPS, TAPS, out, borderType=cv2.BORDER_REPLICATE)


def harris(image: np.ndarray, _: np.ndarray) -> np.ndarray:
    return cv2.cornerHarris(to_gray(image), 3, 3, HARRIS_K, SCRATCH)[2:-2, 2:-2]


def unsharp(image: np.ndarray, out: np.ndarray) -> np.ndarray:
    gray = to_gray(image)
    sharp = cv2.addWeighted(gray, 2, blur(gray, SCRATCH), -1, 0, SCRATCH)
    ratio = cv2.divide(sharp, gray, SCRATCH)
    for plane, out_plane in zip(image, out, strict=True):
        cv2.multiply(plane, ratio, out_plane)
    return out


def bilateral(image: np.ndarray, out: np.ndarray) -> np.ndarray:
    return cv2.bilateralFilter(image, 5, RANGE_SIGMA, SIGMA, out, cv2.BORDER_REPLICATE)


def resize(image: np.ndarray, out: np.ndarray) -> np.ndarray:
    return cv2.resize(image, out.shape[1::-1], out, interpolation=cv2.INTER_LINEAR)
