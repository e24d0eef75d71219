"""Quantiles, reductions that skip NaN, histograms, covariances and interpolation, against NumPy."""

import pickle

import numpy as np
import pytest
from drawing import ALL, BOOL, COMPLEX, FLOATS, NUMBERS, arrays, some_axes, special_values, tame_elements
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import plait as pl

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

CHOOSING = ["lower", "higher", "nearest", "inverted_cdf", "closest_observation"]
BLENDING = [
    "linear", "midpoint", "averaged_inverted_cdf", "interpolated_inverted_cdf", "hazen", "weibull",
    "median_unbiased", "normal_unbiased",
]  # fmt: skip


def normal(*shape, dtype=np.float64, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def with_nans(x):
    return np.where(np.random.default_rng(1).random(x.shape) < 0.3, np.nan, x)


def any_bits(dtype, *shape):
    """With the dtype's special values, but no NaN."""
    random = np.random.default_rng(0)
    if dtype == np.bool:
        return random.random(shape) < 0.5
    x = np.frombuffer(random.bytes(np.prod(shape) * dtype.itemsize), dtype).reshape(shape)
    if dtype != np.float16:
        x = np.where(random.random(shape) < 0.2, random.choice(special_values(dtype), shape), x)
    return np.where(np.isnan(x), 0, x)


def assert_near(found, wanted, steps=8):
    found, wanted = np.asarray(found), np.asarray(wanted)
    assert found.shape == wanted.shape
    room = steps * np.finfo(found.dtype).eps if found.dtype.kind in "fc" else 0
    assert_allclose(found, wanted, rtol=room, atol=room)


def dtype_of_mean(x):
    return pl.mean(pl.asarray(x)).dtype


@pytest.mark.parametrize("dtype", [*ALL, np.dtype("float16")], ids=str)
@pytest.mark.parametrize("shape", [(40, 9), (3, 1001)], ids=["short", "long"])
def test_selection_finds_the_elements_that_a_sort_does(dtype, shape):
    x, q = any_bits(dtype, *shape), np.array([0, 0.25, 0.5, 1])
    wanted = np.sort(x)[:, (q * (shape[1] - 1)).astype(int)].T
    assert_array_equal(np.asarray(pl.quantile(pl.asarray(x), q, -1, method="lower")), wanted, strict=True)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_a_long_median_is_exact_and_takes_the_same_work_on_any_data(dtype):
    ramp, eps = np.arange(100_000), np.finfo(dtype).eps
    launches = set()
    for data in (
        normal(100_000),
        ramp,
        -ramp,
        0 * ramp + 7,
        ramp % 2,
        1 + eps * (ramp % 1000),
        -1 - eps * ramp,
    ):
        x = pl.asarray(data.astype(dtype))
        before = pl.counters()["kernels_launched"]
        assert float(pl.median(x)) == np.median(np.asarray(x))
        launches.add(pl.counters()["kernels_launched"] - before)
    assert len(launches) == 1
    assert "sort" not in pl.explain(pl.median(x))


@pytest.mark.parametrize("method", CHOOSING + BLENDING)
def test_every_method(method):
    x = with_nans(normal(8, 12))
    x[0], x[1, 1:], x[2] = np.nan, np.nan, normal(12)
    q = np.linspace(0, 1, 41)
    assert_near(
        pl.nanquantile(pl.asarray(x), q, 1, method=method), np.nanquantile(x, q, 1, method=method), 64
    )


def moderate_elements(dtype):
    if dtype.kind == "f":
        return st.integers(-40, 40).map(lambda n: n / 8) | st.sampled_from([0.0, -0.0, 1.0, np.nan])
    return st.integers(0, 1) if dtype.kind == "b" else st.integers(0 if dtype.kind == "u" else -60, 60)


@pytest.mark.parametrize("name", ["quantile", "nanquantile", "percentile", "nanpercentile"])
@given(data=st.data())
def test_quantiles(name, data):
    x = data.draw(arrays(NUMBERS, elements=moderate_elements, min_dims=1, min_side=1))
    q = np.array(data.draw(st.sampled_from([0.3, 1, [0.1, 0.5, 0.9], [[0.0], [0.75]]])))
    q = (q * 100 if "percentile" in name else q).tolist()
    axis, keep = data.draw(some_axes(x.ndim)), data.draw(st.booleans())
    found = getattr(pl, name)(pl.asarray(x), q, axis, keepdims=keep)
    assert found.dtype == dtype_of_mean(x)
    # NumPy's nanquantile misplaces the axes of a matrix of q.
    each = [getattr(np, name)(x.astype(float), one, axis, keepdims=keep) for one in np.ravel(q)]
    assert_near(found, np.reshape(each, np.shape(q) + np.shape(each[0])), 256)


@pytest.mark.parametrize("name", ["median", "nanmedian", "nanmean", "nanvar", "nanstd"])
@given(data=st.data())
def test_reductions_that_give_floats(name, data):
    x = data.draw(arrays(elements=moderate_elements, min_dims=1, min_side=1))
    options = {"axis": data.draw(some_axes(x.ndim)), "keepdims": data.draw(st.booleans())}
    found = getattr(pl, name)(pl.asarray(x), **options)
    assert found.dtype == dtype_of_mean(x)
    assert_near(found, getattr(np, name)(x.astype(float), **options), 64)


@pytest.mark.parametrize("name", ["nansum", "nanprod", "nanmin", "nanmax"])
@given(data=st.data())
def test_reductions_that_are_exact(name, data):
    x = data.draw(
        arrays(BOOL + FLOATS * 3 + NUMBERS, elements=tame_elements, min_side=name.startswith("nanm"))
    )
    options = {"axis": data.draw(some_axes(x.ndim)), "keepdims": data.draw(st.booleans())}
    found = getattr(pl, name)(pl.asarray(x), **options)
    assert_array_equal(np.asarray(found), getattr(np, name)(x, **options), strict=True)


def test_infinities_and_empty_axes():
    x = pl.asarray([[1, np.inf], [np.inf, np.inf], [-np.inf, np.inf], [3e38, 3e38], [-3e38, 3e38]])
    wanted = np.array([np.inf, np.inf, np.nan, 3e38, 0], np.float32)
    assert_array_equal(np.asarray(pl.median(x, 1)), wanted)
    assert_array_equal(
        np.asarray(pl.quantile(x, [0, 0.5, 1], 1)), [np.asarray(x[:, 0]), wanted, np.asarray(x[:, 1])]
    )
    for function in pl.median, pl.nanmedian, pl.nanmean, pl.nanvar, lambda x, axis: pl.quantile(x, 0.2, axis):
        assert_array_equal(np.asarray(function(pl.zeros((2, 0)), 1)), [np.nan, np.nan])
        assert function(pl.zeros((0, 100)), 1).shape == (0,)
    assert pl.quantile(pl.zeros(100), []).shape == (0,)
    assert float(pl.median(pl.asarray(3))) == 3


def test_nanvar_loses_nothing_to_a_large_mean():
    x = with_nans(normal(3, 5000) + 1e5).astype(np.float32)
    x[1, 2:] = np.nan
    for options in {}, {"ddof": 1}, {"correction": 2}:
        assert_near(pl.nanvar(pl.asarray(x), 1, **options), np.nanvar(x.astype(float), 1, **options))


def test_complex_numbers_are_skipped_whole():
    z = with_nans(normal(4, 9)) + 1j * normal(4, 9, seed=1)
    for name in "nansum", "nanprod", "nanmean", "nanvar", "nanstd":
        assert_near(getattr(pl, name)(pl.asarray(z), 1), getattr(np, name)(z, 1))


@pytest.mark.parametrize("name", ["nanargmin", "nanargmax"])
def test_positions_of_extremes(name):
    function, x = getattr(pl, name), with_nans(normal(20, 30).round())
    for axis in None, 0, 1:
        assert_near(function(pl.asarray(x), axis, keepdims=True), getattr(np, name)(x, axis, keepdims=True))
    assert_near(function(pl.asarray([[3, 1, 3, 1]]), 1), getattr(np, name)([[3, 1, 3, 1]], 1))
    odd = pl.asarray([[np.nan, np.inf], [np.nan, -np.inf], [np.nan, np.nan]])
    assert pl.vmap(function)(odd).tolist() == [1, 1, -1]
    with pytest.raises(ValueError, match=f"{name}: all the elements .* are NaN"):
        function(odd, 1)


def assert_same_histogram(x, bins, **options):
    counts, edges = np.histogram(x, bins, **options)
    found = pl.histogram(pl.asarray(x), bins, **options)
    assert_array_equal(np.asarray(found[0]), counts, strict=True)
    assert_array_equal(np.asarray(found[1]), edges, strict=True)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_values_on_edges_fall_where_numpy_puts_them(dtype):
    random = np.random.default_rng(0)
    for _ in range(30):
        ends = tuple(np.sort(random.uniform(-9, 9, 2) * 10.0 ** random.integers(-3, 4)).tolist())
        bins = int(random.integers(1, 300))
        for stated in ends, None:
            edges = np.histogram_bin_edges(np.array(ends, dtype), bins, stated)
            x = np.concatenate([edges, np.nextafter(edges, np.inf), np.nextafter(edges, -np.inf)])
            x = np.append(x, special_values(dtype)) if stated else x.clip(edges[0], edges[-1])
            assert_same_histogram(x, bins, range=stated)
            assert_same_histogram(x, edges)


@given(data=st.data())
def test_histogram(data):
    x = data.draw(arrays(NUMBERS, elements=moderate_elements))
    x = np.nan_to_num(x)
    assert_same_histogram(x, data.draw(st.sampled_from([1, 7, [-3.0, 0.1, 0.1, 1, 50]])))


def test_a_long_histogram():
    assert_same_histogram(normal(300_001, dtype=np.float32), 200)


@pytest.mark.parametrize("bins", [6, [-1, 0, 0.5, 2]])
def test_weights_and_densities(bins):
    x, weights = with_nans(normal(30, 7)), normal(30, 7, seed=1) ** 2
    for own in None, weights, weights.astype(np.float32), (9 * weights).astype(int), weights * (1 + 2j):
        for density in False, True:
            wanted = np.histogram(x, bins, (-1, 2), density, own)[0]
            found = pl.histogram(
                pl.asarray(x), bins, (-1, 2), density, None if own is None else pl.asarray(own)
            )[0]
            assert np.asarray(found).dtype == wanted.dtype
            assert_allclose(np.asarray(found), wanted, rtol=1e-5)


def test_a_range_may_be_computed():
    x = pl.asarray(normal(50))
    assert_near(pl.histogram(x, 4, (0, x.max()))[0], np.histogram(x, 4, (0, float(x.max())))[0])


def test_weights_are_summed_in_f64():
    weights = pl.asarray([2.0**24] + [1.0] * 100, dtype=pl.float32)
    assert pl.bincount(pl.zeros(101, dtype=int), weights).tolist() == [2**24 + 100]


@given(data=st.data())
def test_bincount(data):
    dtypes = [np.dtype(name) for name in ("uint8", "int16", "int64")]
    x = data.draw(arrays(dtypes, elements=lambda _: st.integers(0, 9), min_dims=1, max_dims=1, max_side=8))
    weights, least = data.draw(st.sampled_from([None, normal(len(x))])), data.draw(st.sampled_from([0, 6]))
    found = pl.bincount(pl.asarray(x), None if weights is None else pl.asarray(weights), least)
    assert_near(found, np.bincount(x, weights, least))


def test_bincount_of_a_fixed_length_can_be_mapped():
    x = pl.asarray([[0, 2, 2, 5], [-1, 1, 1, 3]])
    assert pl.vmap(lambda row: pl.bincount(row, length=3))(x).tolist() == [[1, 0, 2], [0, 2, 0]]
    with pytest.raises(RuntimeError, match="the shape of the result depends"):
        pl.vmap(pl.bincount)(x)


def test_a_traced_bincount_measures_its_length():
    traced = pl.trace(pl.bincount, [pl.Spec(pl.int32, ("n",))])
    for x in [], [4, 0, 4], list(range(300)):
        assert traced(pl.asarray(x, dtype=pl.int32)).tolist() == np.bincount(np.array(x, int)).tolist()
    with pytest.raises(ValueError, match="bincount"):
        traced(pl.asarray([1, -1], dtype=pl.int32))


def as_tensors(options):
    return {
        name: pl.asarray(value) if isinstance(value, np.ndarray) else value for name, value in options.items()
    }


@pytest.mark.parametrize("dtype", [*FLOATS, COMPLEX[1], np.dtype("int32")], ids=str)
def test_covariances(dtype):
    x = (9 * normal(3, 11) + 100 + (1j * normal(3, 11, seed=1) if dtype.kind == "c" else 0)).astype(dtype)
    counts, shares = np.arange(11) % 3, normal(11) ** 2
    for name, data, options in [
        ("cov", x, {}),
        ("cov", x[0], {"bias": True}),
        ("cov", x.T, {"y": x[1] * x[2], "rowvar": False, "ddof": 2}),
        ("cov", x, {"fweights": counts}),
        ("cov", x, {"fweights": counts, "aweights": shares}),
        ("cov", x[:, :1], {}),
        ("corrcoef", x, {}),
        ("corrcoef", x[0], {"y": x[1]}),
        ("corrcoef", x[0], {}),
    ]:
        found = getattr(pl, name)(pl.asarray(data), **as_tensors(options))
        assert np.asarray(found).dtype == (np.float64 if dtype.kind == "i" else dtype)
        assert_near(found, getattr(np, name)(data, **options), 256)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("options", [{}, {"left": -7, "right": np.nan}, {"period": 4}], ids=str)
def test_interp(dtype, options):
    xp = np.array([-2, -1, -1, 0.5, 0.75, 1, 1.25, 1.5, 1.75], dtype)
    if "period" in options:
        xp[2] = -0.5  # NumPy sorts equal points in any order
    x = np.concatenate([xp, (normal(40) * 64).round() / 32, special_values(dtype)[[0, -1, 13]]]).astype(dtype)
    values = normal(9, dtype=dtype)
    for fp in (
        values,
        values * (1 - 2j),
        np.array([1, 2, np.inf, np.inf, 3, np.nan, 4, -np.inf, np.inf], dtype),
    ):
        found = pl.interp(pl.asarray(x.reshape(4, -1)).T, pl.asarray(xp), pl.asarray(fp), **options)
        assert np.asarray(found).dtype == fp.dtype
        assert_allclose(
            np.asarray(found), np.interp(x.reshape(4, -1).T, xp, fp, **options), atol=32 * np.finfo(dtype).eps
        )


def test_covariances_lose_nothing_to_a_large_mean_or_scale():
    times, steps = 1_700_000_000 + 10 * pl.arange(10), pl.arange(10) * 1.0
    assert_allclose(pl.cov(times, steps), np.cov(times, steps), rtol=1e-6)
    assert_allclose(pl.corrcoef(times, steps), np.ones((2, 2)), rtol=1e-6)
    level = pl.full(1000, 101325.3, dtype=pl.float32)
    assert pl.cov(level).item() == 0
    assert np.isnan(pl.corrcoef(level, 3 * level)[0, 1].item())
    x, y = normal(2, 1000, dtype=np.float32)
    assert_allclose(pl.cov(pl.asarray(x + 1e6)), np.cov(x + 1e6), rtol=1e-5)
    for scale in (1e18, 1e-23, 1e36):
        found = pl.corrcoef(pl.asarray(x * np.float32(scale)), pl.asarray(x + y))
        assert_allclose(found, np.corrcoef(x, x + y), rtol=1e-5)


def test_lists_keep_their_digits_beside_wide_integers():
    times = 1_700_000_000 + 10 * pl.arange(3)
    assert pl.interp(times + 5, [1.7e9, 1.7e9 + 40], [0.0, 4.0]).tolist() == [0.5, 1.5, 2.5]
    assert pl.interp(1_700_000_005.0, times, pl.arange(3)).item() == 0.5
    t = 1_700_000_000_000_000_000
    assert pl.histogram(pl.asarray([t + 1, t + 99, t + 1001]), [t, t + 100, t + 1000])[0].tolist() == [2, 0]


def test_interp_between_infinite_points():
    assert pl.interp([-np.inf, -1.0, 1.0], [-np.inf, 0, np.inf], [1, 2, 3]).tolist() == [1, 2, 2]


def test_a_density_of_half_weights_does_not_overflow():
    weights = pl.full(1000, 200, dtype=pl.float16)
    assert pl.histogram(pl.linspace(0, 1, 1000), 2, weights=weights, density=True)[0].tolist() == [1, 1]


def test_default_weights_and_mapped_medians_keep_their_digits():
    x, one = pl.arange(1, 5) * 0.11, pl.ones((), dtype=pl.float64)
    assert_allclose(pl.bincount(pl.asarray([0, 1, 1, 3]), weights=x) * one, [0.11, 0.55, 0, 0.44], rtol=1e-15)
    assert_allclose(pl.vmap(pl.median)(x[None]) * one, [0.275], rtol=1e-15)
    assert_allclose(pl.interp(x, [0, 1], [0.1, 0.7], period=0.3) * one, [0.67, 0.34, 0.28, 0.58], rtol=1e-13)


def test_interp_takes_lists_and_keeps_the_digits_of_timestamps():
    assert float(pl.interp(pl.asarray(0.15, dtype=pl.float64), [0.1, 0.3], [1, 2])) == pytest.approx(
        1.25, 1e-15
    )
    assert pl.interp([-1, 5], [2], [3]).tolist() == [3, 3]
    start = 1_700_000_000
    assert float(pl.interp(start + 1, [start, start + 4], pl.asarray([0, 1], dtype=pl.float32))) == 0.25


@pytest.mark.parametrize("name", ["max", "min"])
@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "float16", "float32"])
@pytest.mark.parametrize("count", [9, 100_001])
def test_scatters_of_extremes(name, dtype, count):
    base, values = np.split(any_bits(np.dtype(dtype), 20 + count), [20])
    indices = np.random.default_rng(0).integers(-19, 0, count)
    if dtype == "float32":
        values = np.where(np.arange(count) == 3, np.nan, normal(count, dtype=dtype))
    wanted = base.copy()
    getattr(np, f"{name}imum").at(wanted, indices, values)
    found = getattr(pl, f"scatter_{name}")(*map(pl.asarray, (base, indices, values)))
    assert_array_equal(np.asarray(found), wanted, strict=True)


def test_scatters_of_extremes_in_a_loop():
    indices, values = np.random.default_rng(0).integers(0, 500, 300), normal(300)
    for size in 4, 500:
        at, own = pl.asarray(indices % size), pl.asarray(values)
        found = pl.scan(
            lambda s, x: (pl.scatter_max(s, *x), None), pl.zeros(size, dtype=pl.float64), (at, own)
        )[0]
        wanted = np.zeros(size)
        np.maximum.at(wanted, indices % size, values)
        assert_array_equal(np.asarray(found), wanted)


def test_equal_extremes_share_a_gradient():
    indices = pl.asarray([0, 0, 1, 1])
    gradients = pl.grad(lambda pair: pl.scatter_max(pair[0], indices, pair[1]).sum())(
        (pl.asarray([5.0, 0, 1]), pl.asarray([5.0, 2, 3, 3]))
    )
    assert [each.tolist() for each in gradients] == [[0.5, 0, 1], [0.5, 0, 0.5, 0.5]]


def test_a_nan_that_is_skipped_has_no_gradient():
    x = pl.asarray([[1, np.nan, 3, 8], [np.nan] * 4], dtype=pl.float64)
    for function, without in (
        (pl.nanmean, pl.mean),
        (pl.nanstd, pl.std),
        (pl.nanmax, pl.max),
        (pl.nanmedian, pl.median),
    ):
        found = pl.grad(lambda x, f=function: pl.nansum(f(x, 1)))(x)
        wanted = np.insert(np.asarray(pl.grad(without)(x[0][pl.asarray([0, 2, 3])])), 1, 0)
        assert_near(found, [wanted, np.zeros(4)])


def summaries(xp, x):
    counts, edges = xp.histogram(x, 5)
    return (
        xp.median(x),
        xp.nanquantile(x, [0.2, 0.9]),
        counts,
        edges,
        xp.nanstd(x),
        xp.interp(x, edges, edges**2),
    )


def test_a_saved_trace_serves_every_length():
    traced = pickle.loads(pickle.dumps(pl.trace(lambda x: summaries(pl, x), [pl.Spec(pl.float32, ("n",))])))
    for length in 0, 1, 6, 5000:
        x = normal(length, dtype=np.float32)
        for found, wanted in zip(traced(pl.asarray(x)), summaries(np, x), strict=True):
            assert_near(found, wanted if length else np.broadcast_to(wanted, found.shape), 64)


def test_they_can_be_mapped_and_scanned():
    x = normal(3, 200)
    wanted = [np.stack(each) for each in zip(*(summaries(np, row) for row in x), strict=True)]
    mapped = pl.vmap(lambda row: summaries(pl, row))(pl.asarray(x))
    scanned = pl.scan(lambda state, row: (state, summaries(pl, row)), 0, pl.asarray(x))[1]
    for found, own in zip([*mapped, *scanned], 2 * wanted, strict=True):
        assert_near(found, own, 64)


def test_bad_values_that_are_traced():
    x = pl.arange(5.0)
    found = pl.vmap(lambda q: pl.quantile(x, q))(pl.asarray([-0.1, 0.5, 1.1, np.nan]))
    assert_array_equal(np.asarray(found), [np.nan, 2, np.nan, np.nan])
    rows = pl.asarray([[0, 1, np.nan], [0, 1, -np.inf], [0, 1, 1]])
    assert pl.vmap(lambda row: pl.histogram(row, 2)[0])(rows).tolist() == [[0, 0], [0, 0], [1, 2]]


def test_the_default_float_keeps_its_digits():
    one = pl.ones((), dtype=pl.float64)
    x = pl.linspace(0, 0.7, 100)
    assert float(one * pl.median(x)) == pytest.approx(0.35, 1e-15)
    assert float(one * pl.quantile(x, 0.1)) == pytest.approx(0.07, 1e-15)
    assert float(one * pl.nanmean(x)) == pytest.approx(0.35, 1e-15)
    assert float(pl.quantile(pl.arange(11), pl.asarray(0.1))) == 1


X = pl.asarray([1.0, 2, 4])
MISTAKES = [
    (ValueError, "quantile: q must be from 0 to 1, not 1.5", lambda: pl.quantile(X, 1.5)),
    (ValueError, "percentile: q must be from 0 to 100, not nan", lambda: pl.percentile(X, [5, np.nan])),
    (ValueError, "q must be from 0 to 1, not 2", lambda: pl.quantile(X, X)),
    (ValueError, "median: .*axis", lambda: pl.median(X, 1)),
    (ValueError, "no elements to choose", lambda: pl.quantile(pl.arange(0), 0.5, method="lower")),
    (ValueError, "nanmax: axis 0 .* no elements", lambda: pl.nanmax(X[:0])),
    (ValueError, "give only one", lambda: pl.nanvar(X, ddof=1, correction=1)),
    (TypeError, "median: a real number", lambda: pl.median(X * 1j)),
    (TypeError, "nanmin: a real number", lambda: pl.nanmin(X * 1j)),
    (TypeError, "scatter_max: a real number", lambda: pl.scatter_max(X * 1j, pl.arange(3), 1)),
    (IndexError, "scatter_min: the index 3", lambda: pl.scatter_min(X, pl.arange(4), 1).tolist()),
    (ValueError, "bins must be positive", lambda: pl.histogram(X, 0)),
    (TypeError, "bins must be a tensor, a number or a sequence", lambda: pl.histogram(X, "auto")),
    (ValueError, "range from 2 to 1", lambda: pl.histogram(X, range=(2, 1))),
    (ValueError, "range from nan to nan", lambda: pl.histogram(X * np.nan)),
    (ValueError, "range from 0 to inf", lambda: pl.histogram(X, 1, (0, np.inf))),
    (ValueError, "into 100 bins of f32", lambda: pl.histogram(X + 1e7, 100)),
    (ValueError, "two ends", lambda: pl.histogram(X, range=(0, 1, 2))),
    (ValueError, "edges must not fall", lambda: pl.histogram(X, [0, 2, 1])),
    (ValueError, "at least two edges", lambda: pl.histogram(X, [0])),
    (ValueError, "do not have the shape", lambda: pl.histogram(X, weights=X[1:])),
    (TypeError, "does not hold integers", lambda: pl.bincount(X)),
    (ValueError, "an element is negative", lambda: pl.bincount(pl.asarray([3, -1]))),
    (ValueError, "too large", lambda: pl.bincount(pl.asarray([3, 2**63 - 1]))),
    (ValueError, "minlength is negative", lambda: pl.bincount(pl.arange(2), minlength=-1)),
    (ValueError, "more than two axes", lambda: pl.cov(pl.zeros((2, 2, 2)))),
    (ValueError, "numbers of observations", lambda: pl.corrcoef(X, X[1:])),
    (ValueError, "aweights may not be negative", lambda: pl.cov(X, aweights=-X)),
    (TypeError, "fweights must be whole", lambda: pl.cov(X, fweights=X / 2)),
    (ValueError, "vectors of one length", lambda: pl.interp(X, X, X[1:])),
    (ValueError, "no points", lambda: pl.interp(X, X[:0], X[:0])),
    (ValueError, "period must be", lambda: pl.interp(X, X, X, period=0)),
]


@pytest.mark.parametrize(("kind", "words", "call"), MISTAKES, ids=[each[1] for each in MISTAKES])
def test_a_mistake_is_named(kind, words, call):
    with pytest.raises(kind, match=words):
        call()
