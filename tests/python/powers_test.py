"""Powers by plain numbers, some of which are products and square roots."""

import numpy as np
import pytest

import plait as pl

EXPONENTS = [n / 2 for n in range(-8, 15)]


def bases(dtype, exponent):
    """Special values, many significands, and those whose power is near an end of the range."""
    info, random = np.finfo(dtype), np.random.default_rng(0)
    special = [0, info.smallest_subnormal, info.smallest_normal, 1, info.max, np.inf, np.nan]
    ends = np.array([info.smallest_subnormal, info.smallest_normal, info.max / 4], np.longdouble)
    near_ends = (ends[:, None] * random.uniform(0.1, 3.9, 300)) ** (1 / (exponent or 1))
    magnitudes = np.concatenate([special, random.uniform(1, 4, 20000), near_ends.ravel()]).astype(dtype)
    return np.concatenate([magnitudes, -magnitudes])


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_a_power_keeps_its_bound_and_special_values(dtype):
    for exponent in EXPONENTS:
        with np.errstate(all="ignore"):
            x = bases(dtype, exponent)
            # NumPy takes a square root for the plain number 0.5, with its own special values.
            expected = np.power(x.astype(np.longdouble), np.full(len(x), exponent, np.longdouble)).astype(
                dtype
            )
        actual = np.asarray(pl.asarray(x) ** exponent)
        np.testing.assert_array_equal(np.isnan(actual), np.isnan(expected), f"{exponent=}")
        # Values of opposite signs are far apart as unsigned integers.
        bits = np.stack([actual, expected])[:, ~np.isnan(expected)].view(f"u{x.itemsize}")
        assert (bits.max(0) - bits.min(0)).max() <= 4, exponent


@pytest.mark.parametrize("exponent", [-1.5, -0.5, 0.5, 1.5, 2.5])
@pytest.mark.parametrize("is_traced", [False, True])
def test_a_half_power_has_the_derivatives_of_any_other(exponent, is_traced):
    x = pl.asarray([0, 0.25, 3, np.inf], dtype=pl.float64)

    def derivatives(power):
        first = pl.grad(lambda v: pl.sum(power(v)))
        return first(x), pl.grad(lambda v: pl.sum(first(v)))(x), pl.jvp(power, (x,), (pl.ones_like(x),))[1]

    def by_number(v):
        return v**exponent

    by_tensor = derivatives(lambda v: v ** pl.asarray([exponent] * 4, dtype=pl.float64))
    for actual, expected in zip(
        derivatives(pl.trace(by_number, [x]) if is_traced else by_number), by_tensor, strict=True
    ):
        np.testing.assert_allclose(actual, expected, rtol=1e-14)


def test_a_loop_over_exponents_compiles_one_kernel():
    x = pl.asarray(np.linspace(1, 2, 1000))
    pl.eval(x**1.4)
    before = pl.counters()["kernels_compiled"]
    for exponent in [*range(7, 40), *range(-20, -3), 3.5, -2.5, 1 / 3]:
        np.testing.assert_allclose(x**exponent, np.asarray(x) ** exponent, rtol=1e-15)
    assert pl.counters()["kernels_compiled"] == before
