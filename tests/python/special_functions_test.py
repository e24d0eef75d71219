"""erfc, erfinv, lgamma and digamma, against SciPy. tests/codegen holds them to their bounds."""

import numpy as np
import pytest
import scipy.special
from drawing import FLOATS, special_values
from numpy.testing import assert_allclose

import plait as pl

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def lgamma(x):
    """SciPy's differs from C's at -inf, and overflows at a subnormal."""
    return np.where(
        np.abs(x) < 1e-300, -np.log(np.abs(x)), np.where(np.isinf(x), np.inf, scipy.special.gammaln(x))
    )


def digamma(x):
    """SciPy's loses digits just above a negative integer."""
    fraction = x - np.round(x)
    reflected = scipy.special.digamma(1 - x) - np.pi / np.tan(np.pi * fraction)
    return np.where((x < -0.5) & (fraction != 0), reflected, scipy.special.digamma(x))


REFERENCES = {
    "erfc": scipy.special.erfc,
    "erfinv": scipy.special.erfinv,
    "lgamma": lgamma,
    "digamma": digamma,
}


@pytest.mark.parametrize("dtype", [np.dtype("float16"), *FLOATS], ids=str)
@pytest.mark.parametrize("name", REFERENCES)
def test_it_agrees_with_scipy(name, dtype):
    random, info = np.random.default_rng(0), np.finfo(dtype)
    spread = [random.uniform(-end, end, 2000) for end in (1, 5, 30, 1000)]
    x = np.concatenate([*spread, 1 - 0.5 ** np.arange(54), special_values(dtype)]).astype(dtype)[::-1]
    wanted = REFERENCES[name](x.astype(float))
    found = np.asarray(getattr(pl, name)(pl.asarray(x)))
    assert found.dtype == dtype
    # In f64, SciPy's own errors are the larger: its erfc rounds x * x first.
    steps = {2: 1, 4: 8, 8: 32 + (np.minimum(x * x, 800) if name == "erfc" else 0)}[dtype.itemsize]
    scale = np.abs(wanted)
    if "gamma" in name:
        scale = np.where(x < 0, np.maximum(scale, 1 + np.abs(REFERENCES[name](1 - x.astype(float)))), scale)
    if name == "lgamma" and dtype == np.float64:
        scale = np.maximum(scale, 1)  # SciPy's loses digits near 1 and 2
    is_finite = np.isfinite(wanted.astype(dtype))
    np.testing.assert_array_equal(found[~is_finite], wanted.astype(dtype)[~is_finite])
    is_near = np.abs(found - wanted) <= steps * float(info.eps) * scale + float(info.tiny)
    assert x[is_finite & ~is_near].tolist() == []


def test_the_normal_tail_is_right_in_f32():
    tail = 0.5 * pl.erfc(pl.asarray(6, dtype=pl.float32) / 2**0.5)
    assert float(tail) == pytest.approx(9.865876450376981e-10, rel=5e-6, abs=0)


def test_zeros_are_exact_or_cost_no_digits():
    assert pl.lgamma(pl.asarray([1, 2])).tolist() == [0, 0]
    near_one = pl.asarray(1 - 2**-40, dtype=pl.float64)
    assert float(pl.lgamma(near_one)) == pytest.approx(np.euler_gamma * 2**-40, rel=2e-12, abs=0)
    root = pl.asarray(1.4616321449683622, dtype=pl.float64)
    assert float(pl.digamma(root)) == pytest.approx(-9.241265521729427e-17, rel=1e-14, abs=0)


def test_the_derivatives_of_lgamma_are_the_polygamma_functions():
    x = np.array([-7.3, -0.5, -1e-3, 1e-5, 0.4, 1, 2.5, 30, 1e6])
    derivative = pl.lgamma
    for order in range(3):
        derivative = pl.grad(lambda x, f=derivative: f(x).sum())
        assert_allclose(np.asarray(derivative(pl.asarray(x))), scipy.special.polygamma(order, x), rtol=1e-13)
