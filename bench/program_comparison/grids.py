"""Partial differential equations on regular grids."""

from typing import Any

import numpy as np

from program_comparison.program import AFTER, BEFORE, INNER, Program, along, iterate, updated

GRAVITY = 9.81
COARSEST_SIDE = 9


def diffusion3d(xp: Any, start: Any, is_held: Any) -> Any:
    def step(heat: Any) -> Any:
        box = xp.pad(heat, 1, mode="wrap")
        around = (
            box[AFTER, INNER, INNER]
            + box[BEFORE, INNER, INNER]
            + box[INNER, AFTER, INNER]
            + box[INNER, BEFORE, INNER]
            + box[INNER, INNER, AFTER]
            + box[INNER, INNER, BEFORE]
        )
        return updated(xp.where(is_held, 0.5, heat + 0.1 * (around - 6 * heat)), 0, 1.0)

    return iterate(xp, 20, start, step)


def lax_friedrichs(roll: Any, q: Any, flux_x: Any, flux_y: Any, dt: Any) -> Any:
    average = 0.25 * (roll(q, 1, 0) + roll(q, -1, 0) + roll(q, 1, 1) + roll(q, -1, 1))
    outflow = roll(flux_x, -1, 1) - roll(flux_x, 1, 1) + roll(flux_y, -1, 0) - roll(flux_y, 1, 0)
    return average - 0.5 * dt * outflow


def shallow_water(xp: Any, start: Any) -> Any:
    def step(state: Any) -> Any:
        depth, mx, my = state
        vx, vy = mx / depth, my / depth
        pressure = GRAVITY / 2 * depth * depth
        dt = 0.2 / (xp.maximum(abs(vx), abs(vy)) + xp.sqrt(GRAVITY * depth)).max()
        return (
            lax_friedrichs(xp.roll, depth, mx, my, dt),
            lax_friedrichs(xp.roll, mx, mx * vx + pressure, mx * vy, dt),
            lax_friedrichs(xp.roll, my, my * vx, my * vy + pressure, dt),
        )

    return iterate(xp, 40, (start, xp.zeros_like(start), xp.zeros_like(start)), step)


def poisson(inside: Any, grid: Any) -> Any:
    return 4 * inside - grid[AFTER, INNER] - grid[BEFORE, INNER] - grid[INNER, AFTER] - grid[INNER, BEFORE]


def cg_poisson(xp: Any, load: Any) -> Any:
    def step(state: Any) -> Any:
        solution, residual, direction, error = state
        response = poisson(direction, xp.pad(direction, 1))
        length = error / (direction * response).sum()
        residual = residual - length * response
        next_error = (residual * residual).sum()
        return solution + length * direction, residual, residual + next_error / error * direction, next_error

    return iterate(xp, 100, (xp.zeros_like(load), load, load, (load * load).sum()), step)[0]


def relax(u: Any, load: Any) -> Any:
    def lines(first: int, shift: int = 0) -> slice:
        return slice(first + shift, len(load) - 1 + shift, 2)

    for row, column in 2 * [(1, 1), (2, 2), (1, 2), (2, 1)]:
        rows, columns = lines(row), lines(column)
        around = (
            u[lines(row, 1), columns]
            + u[lines(row, -1), columns]
            + u[rows, lines(column, 1)]
            + u[rows, lines(column, -1)]
        )
        u = updated(u, (rows, columns), 0.25 * (around + load[rows, columns]))
    return u


def coarsen(x: Any, axis: int) -> Any:
    before, middle, after = (
        x[along(axis, slice(start, stop, 2))] for start, stop in ((0, -2), (1, -1), (2, None))
    )
    return 0.5 * before + middle + 0.5 * after


def refine(xp: Any, coarse: Any) -> Any:
    even, odd = slice(0, None, 2), slice(1, None, 2)
    side = 2 * len(coarse) - 1
    fine = updated(xp.zeros((side, side), coarse.dtype), (even, even), coarse)
    fine = updated(fine, (odd, even), 0.5 * (coarse[1:] + coarse[:-1]))
    return updated(fine, along(1, odd), 0.5 * (fine[:, 2::2] + fine[:, :-2:2]))


def v_cycle(xp: Any, u: Any, load: Any) -> Any:
    u = relax(u, load)
    if len(u) <= COARSEST_SIDE:
        return u
    residual = load[INNER, INNER] - poisson(u[INNER, INNER], u)
    coarse_load = xp.pad(coarsen(coarsen(residual, 0), 1), 1)
    return relax(u + refine(xp, v_cycle(xp, xp.zeros_like(coarse_load), coarse_load)), load)


def multigrid(xp: Any, load: Any) -> Any:
    return iterate(xp, 2, xp.zeros_like(load), lambda u: v_cycle(xp, u, load))


def heated_box(random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    return random.random((96, 96, 96)), random.random((96, 96, 96)) < 0.01


PROGRAMS = [
    Program(diffusion3d, heated_box),
    Program(shallow_water, lambda random: (random.uniform(1, 1.1, (384, 384)),)),
    Program(cg_poisson, lambda random: (random.normal(size=(384, 384)),), 1e-7),
    Program(multigrid, lambda random: (random.normal(size=(513, 513)),)),
]
