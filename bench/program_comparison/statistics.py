"""Finance and statistics."""

import math
from typing import Any

import numpy as np
import scipy.linalg

from program_comparison.program import Arrays, Program

PATHS, STEPS = 100_000, 64
BINS = 200


def barrier_price(market: Any, xp: Any, shocks: Any) -> Any:
    spot, volatility, rate = market
    returns = (rate - 0.5 * volatility**2) * (1 / STEPS) + volatility * math.sqrt(1 / STEPS) * shocks
    paths = spot * xp.exp(xp.cumsum(returns, 1))
    survival = 0.5 + 0.5 * xp.tanh((140 - paths.max(1)) / 4)
    return xp.exp(-rate) * (survival * xp.maximum(paths[:, -1] - 100, 0.0)).mean()


def reported(xp: Any, value: Any, greeks: Any) -> Any:
    return value, xp.stack([100 * greeks[0], greeks[1], greeks[2]]) + 10


def barrier_greeks(xp: Any, market: Any) -> Any:
    """NumPy has no gradients, so it takes forward differences, with the same draws."""
    shocks = np.random.default_rng(1).standard_normal((PATHS, STEPS), np.float32)
    value = barrier_price(market, np, shocks)
    nudges = np.array([0.05, 1e-3, 1e-3], np.float32)
    nudged = np.array([barrier_price(each, np, shocks) for each in market + np.diag(nudges)])
    return reported(np, value, (nudged - value) / nudges)


def barrier_greeks_in_jax(xp: Any, market: Any) -> Any:
    import jax

    shocks = jax.random.normal(jax.random.key(1), (PATHS, STEPS), np.float32)
    return reported(xp, *jax.value_and_grad(barrier_price)(market, xp, shocks))


def quantiles(xp: Any, samples: Any) -> Any:
    ordered, last = xp.sort(samples), len(samples) - 1
    return xp.stack([ordered[int(share * last)] for share in (0.01, 0.05, 0.5, 0.95, 0.99)])


def histogram(xp: Any, samples: Any) -> Any:
    least, greatest = samples.min(), samples.max()
    bins = xp.minimum(((samples - least) / (greatest - least) * BINS).astype(np.int32), BINS - 1)
    if xp is np:
        return np.bincount(bins, minlength=BINS).astype(np.int32)
    return xp.zeros(BINS, np.int32).at[bins].add(1)


def radial_kernel(xp: Any, rows: Any, columns: Any) -> Any:
    return xp.exp(-5 * xp.square(rows[:, None] - columns).sum(-1))


def gaussian_process(xp: Any, points: Any, observed: Any, queries: Any) -> Any:
    if xp is np:
        cho_solve = scipy.linalg.cho_solve
    else:
        import jax

        cho_solve = jax.scipy.linalg.cho_solve
    factor = xp.linalg.cholesky(radial_kernel(xp, points, points) + 0.1 * xp.eye(len(points)))
    return radial_kernel(xp, queries, points) @ cho_solve((factor, True), observed)


def pca(xp: Any, samples: Any) -> Any:
    centred = samples - samples.mean(0)
    return xp.flip(xp.linalg.eigvalsh(centred.T @ centred / (len(centred) - 1)))[:4]


def observations(random: np.random.Generator) -> Arrays:
    return random.random((256, 3)), random.normal(size=256), random.random((1000, 3))


PROGRAMS = [
    # Each library draws its own paths, so the tolerance is for the error of the estimate.
    Program(
        barrier_greeks,
        lambda _: (np.array([100, 0.2, 0.03], np.float32),),
        0.04,
        in_jax=barrier_greeks_in_jax,
    ),
    Program(quantiles, lambda random: (random.standard_normal(10**6, np.float32),), 1e-5),
    Program(histogram, lambda random: (random.standard_normal(4 * 10**6, np.float32),), 1e-4),
    Program(gaussian_process, observations, 1e-7),
    Program(pca, lambda random: (random.normal(0, 0.8 ** np.arange(64), (20_000, 64)),), 1e-5),
]
