"""The loops, written once for plait and JAX. `xp` has the array functions, and `lax` the loops."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

LORENZ_STEP = 0.001
MANDELBROT_ITERATIONS = 256


def biquad(xp: Any, lax: Any, _vmap: Any, x: Any) -> Any:
    def step(state: Any, v: Any) -> Any:
        y = 0.2 * v + state[0]
        return (0.4 * v + 0.37 * y + state[1], 0.2 * v - 0.2 * y), y

    return lax.scan(step, (xp.zeros_like(x[0]), xp.zeros_like(x[0])), x)[1]


def lorenz(steps: int, xp: Any, lax: Any, _vmap: Any, start: Any) -> Any:
    def slope(s: Any) -> Any:
        x, y, z = s[..., 0], s[..., 1], s[..., 2]
        return xp.stack([10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z], axis=-1)

    def step(_: Any, s: Any, h: float = LORENZ_STEP) -> Any:
        k1 = slope(s)
        k2 = slope(s + h / 2 * k1)
        k3 = slope(s + h / 2 * k2)
        return s + h / 6 * (k1 + 2 * k2 + 2 * k3 + slope(s + h * k3))

    return lax.fori_loop(0, steps, step, start)


def kalman(xp: Any, lax: Any, _vmap: Any, f: Any, h: Any, q: Any, r: Any, observations: Any) -> Any:
    def step(state: Any, z: Any) -> Any:
        x, p = f @ state[0], f @ state[1] @ f.T + q
        cross = p @ h.T
        s = h @ cross + r
        adjugate = xp.stack([xp.stack([s[1, 1], -s[0, 1]]), xp.stack([-s[1, 0], s[0, 0]])])
        gain = cross @ (adjugate * (1 / (s[0, 0] * s[1, 1] - s[0, 1] * s[1, 0])))
        x = x + gain @ (z - h @ x)
        return (x, p - gain @ (h @ p)), x

    return lax.scan(step, (xp.zeros_like(f[0]), q), observations)[1]


def mandelbrot(xp: Any, lax: Any, vmap: Any, real: Any, imaginary: Any) -> Any:
    def count(a: Any, b: Any) -> Any:
        def goes_on(s: Any) -> Any:
            return (s[0] * s[0] + s[1] * s[1] < 4) & (s[2] < MANDELBROT_ITERATIONS)

        def step(s: Any) -> Any:
            return s[0] * s[0] - s[1] * s[1] + a, 2 * s[0] * s[1] + b, s[2] + 1

        return lax.while_loop(goes_on, step, (a, b, xp.zeros((), dtype=xp.int32)))[2]

    return vmap(vmap(count, (0, None)), (None, 0))(real, imaginary)


def tridiagonal(xp: Any, lax: Any, vmap: Any, *diagonals_and_right_sides: Any) -> Any:
    def eliminate(above: Any, row: Any) -> Any:
        lower, middle, upper, right = row
        scale = 1 / (middle - lower * above[0])
        return ((upper * scale, (right - lower * above[1]) * scale),) * 2

    def substitute(below: Any, row: Any) -> Any:
        return (row[1] - row[0] * below,) * 2

    def solve(*rows: Any) -> Any:
        zero = xp.zeros_like(rows[0][0])
        return lax.scan(substitute, zero, lax.scan(eliminate, (zero, zero), rows)[1], reverse=True)[1]

    return vmap(solve)(*diagonals_and_right_sides)


def normal(*shape: int) -> np.ndarray:
    return np.random.default_rng(shape).standard_normal(shape)


def tracking_problem() -> list[np.ndarray]:
    motion = np.eye(4) + 0.1 * np.eye(4, k=2)
    return [motion, np.eye(2, 4), 0.01 * np.eye(4), 0.5 * np.eye(2), normal(1000, 2).cumsum(0)]


def systems() -> list[np.ndarray]:
    lower, middle, upper, right = np.tanh(normal(4, 4096, 256))
    return [lower, middle + 4, upper, right]


@dataclass
class Program:
    run: Callable[..., Any]
    inputs: Callable[[], list[np.ndarray]]
    result: tuple[tuple[int, ...], type]  # its shape and dtype
    tolerance: float  # relative to the largest element
    outliers: float = 0  # the share of elements that may miss it


PROGRAMS = {
    "biquad": Program(biquad, lambda: [normal(48000, 8).astype(np.float32)], ((48000, 8), np.float32), 1e-5),
    "lorenz": Program(partial(lorenz, 10000), lambda: [normal(3)], ((3,), np.float64), 1e-7),
    "kalman": Program(kalman, tracking_problem, ((1000, 4), np.float64), 1e-9),
    "ensemble": Program(partial(lorenz, 1000), lambda: [normal(10000, 3)], ((10000, 3), np.float64), 1e-9),
    "mandelbrot": Program(
        mandelbrot,
        lambda: [np.linspace(-2.25, 0.75, 1024), np.linspace(-1.25, 1.25, 768)],
        ((768, 1024), np.int32),
        0,
        1e-3,
    ),
    "tridiagonal": Program(tridiagonal, systems, ((4096, 256), np.float64), 1e-12),
}
