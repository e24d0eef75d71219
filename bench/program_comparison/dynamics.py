"""Trajectories, iterated maps, particles and rigid bodies."""

from functools import partial
from typing import Any

import numpy as np

from program_comparison.program import Arrays, Program, iterate

DT = 0.005
BOX, CUTOFF = 12.1, 2.5


def lorenz_velocity(xp: Any, points: Any) -> Any:
    x, y, z = (points[..., axis] for axis in range(3))
    return xp.stack([10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z], -1)


def lorenz_step(xp: Any, points: Any) -> Any:
    first = lorenz_velocity(xp, points)
    second = lorenz_velocity(xp, points + DT / 2 * first)
    third = lorenz_velocity(xp, points + DT / 2 * second)
    fourth = lorenz_velocity(xp, points + DT * third)
    return points + DT / 6 * (first + 2 * second + 2 * third + fourth)


def lorenz_rows(xp: Any, points: Any) -> Any:
    return iterate(xp, 100, points, partial(lorenz_step, xp))


def lorenz_single(xp: Any, point: Any) -> Any:
    return iterate(xp, 1000, point, partial(lorenz_step, xp))


def mandelbrot(xp: Any, c_real: Any, c_imag: Any) -> Any:
    def step(state: Any) -> Any:
        re, im, steps = state
        is_bound = re * re + im * im < 4
        return (
            xp.where(is_bound, re * re - im * im + c_real, re),
            xp.where(is_bound, 2 * re * im + c_imag[:, None], im),
            steps + is_bound.astype(np.int32),
        )

    origin = xp.zeros((len(c_imag), len(c_real)), np.float64)
    return iterate(xp, 200, (origin, origin, xp.zeros_like(origin, np.int32)), step)[2]


def lennard_jones(xp: Any, atoms: Any) -> Any:
    direct = atoms[:, None] - atoms
    offset = direct - BOX * xp.round(direct / BOX)
    squared = (offset * offset).sum(-1)
    interacts = (squared > 0) & (squared < CUTOFF**2)
    over_r2 = xp.where(interacts, 1 / xp.where(interacts, squared, 1.0), 0.0)
    over_r6 = over_r2**3
    strength = 24 * over_r6 * (2 * over_r6 - 1) * over_r2
    return (offset * strength[..., None]).sum(1), (2 * over_r6 * (over_r6 - 1)).sum()


def rotate_3x3(xp: Any, frames: Any, tensors: Any) -> Any:
    return frames @ tensors @ frames.swapaxes(1, 2)


def shaken_lattice(random: np.random.Generator) -> Arrays:
    sites = BOX / 11 * np.array(list(np.ndindex(11, 11, 11)))
    return (sites + random.uniform(0, 0.1, sites.shape),)


def frames_and_tensors(random: np.random.Generator) -> Arrays:
    shape = (300_000, 3, 3)
    return random.random(shape, np.float32) + 3 * np.eye(3, dtype=np.float32), random.standard_normal(
        shape, np.float32
    )


PROGRAMS = [
    Program(lorenz_rows, lambda random: (random.normal(size=(10_000, 3)),)),
    Program(lorenz_single, lambda random: (random.normal(size=3),), 1e-7, has_tiny_steps=True),
    # On the edge of the set, one rounding changes the count.
    Program(
        mandelbrot,
        lambda _: (np.linspace(-2.25, 0.75, 512), np.linspace(-1.25, 1.25, 384)),
        0,
        stray_share=1e-3,
    ),
    Program(lennard_jones, shaken_lattice),
    Program(rotate_3x3, frames_and_tensors, 1e-5),
]
