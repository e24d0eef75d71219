"""Pools, their indices and their gradients, against loops over the windows."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import plait as pl

RANDOM = np.random.default_rng(0)


def with_ties(*shape):
    """Few values, among them NaN and -inf. The first plane is all -inf, which ties with the padding."""
    x = RANDOM.choice(np.float32([-np.inf, -1, 0, 1, np.nan]), shape, p=[0.3, 0.2, 0.25, 0.2, 0.05])
    x[0] = -np.inf
    return x


def sliding(length, window, stride, padding=0, dilation=1):
    span = (window - 1) * dilation + 1
    starts = range(-padding, length + padding - span + 1, stride)
    return [[at for at in range(start, start + span, dilation) if 0 <= at < length] for start in starts]


def adaptive(length, count):
    return [range(i * length // count, -(-(i + 1) * length // count)) for i in range(count)]


def over_windows(x, windows, reduce):
    """`windows` lists those of each axis but the first. `reduce` takes a plane and flat positions in it."""
    flat = [np.ravel_multi_index(np.ix_(*each), x.shape[1:]).ravel() for each in itertools.product(*windows)]
    return np.reshape(
        [[reduce(plane.ravel(), at) for at in flat] for plane in x], (len(x), *map(len, windows))
    )


def winner(plane, positions):
    nans = positions[np.isnan(plane[positions])]
    return nans[-1] if len(nans) else positions[np.argmax(plane[positions])]


def means(x, windows):
    return over_windows(x, windows, lambda plane, at: plane[at].mean())


def check_max_pool(pool, x, windows):
    wanted = over_windows(x, windows, winner)
    planes = np.arange(len(x)).reshape(-1, *[1] * len(windows))
    given = pl.asarray(x)
    largest, indices = pool(given)
    pl.eval(largest, indices)
    assert (largest.dtype, indices.dtype) == (given.dtype, pl.int64)
    assert_array_equal(indices, wanted)
    assert_array_equal(largest, x.reshape(len(x), -1)[planes, wanted])
    if x.dtype.kind == "f":
        g = RANDOM.integers(1, 9, wanted.shape).astype(x.dtype)
        gradient = np.zeros((len(x), x[0].size))
        np.add.at(gradient, (planes, wanted), g)
        (found,) = pl.vjp(lambda x: pool(x)[0], given)[1](pl.asarray(g))
        assert_array_equal(found, gradient.reshape(x.shape))


@pytest.mark.parametrize(
    ("x", "window", "stride", "padding", "dilation"),
    [
        (with_ties(3, 23), 3, 1, 1, 2),
        (with_ties(3, 7, 9), 3, 2, 1, 1),
        (with_ties(2, 4, 5, 6).astype(np.float16), 2, 2, 0, 1),
        (RANDOM.integers(0, 2, (2, 6, 2), dtype=np.uint8), 3, 1, 1, 1),
    ],
)
def test_indices_are_the_last_nan_or_the_first_largest(x, window, stride, padding, dilation):
    pool = getattr(pl, f"max_pool{x.ndim - 1}d")
    check_max_pool(
        lambda x: pool(x, window, stride, padding, dilation=dilation, return_indices=True),
        x,
        [sliding(length, window, stride, padding, dilation) for length in x.shape[1:]],
    )


@pytest.mark.parametrize(("shape", "size"), [((13,), (6,)), ((11, 5), (4, 8)), ((5, 3, 8), (3, 1, 3))])
def test_adaptive_max_pools(shape, size):
    pool = getattr(pl, f"adaptive_max_pool{len(size)}d")
    check_max_pool(
        lambda x: pool(x, size, return_indices=True), with_ties(3, *shape), list(map(adaptive, shape, size))
    )


@pytest.mark.parametrize(("shape", "size"), [((101,), (3,)), ((11, 5), (4, 8)), ((4, 7, 6), (1, 3, 2))])
def test_adaptive_average_pools(shape, size):
    x = RANDOM.random((2, *shape))
    x.flat[shape[-1] // 2] = np.inf  # which only its own windows may see
    found = getattr(pl, f"adaptive_avg_pool{len(size)}d")(pl.asarray(x), size)
    assert_allclose(found, means(x, list(map(adaptive, shape, size))))


def test_an_average_over_three_axes():
    x = RANDOM.random((2, 4, 5, 6))
    windows = [sliding(length, 3, 2, 1) for length in x.shape[1:]]
    assert_allclose(pl.avg_pool3d(pl.asarray(x), 3, 2, 1, count_include_pad=False), means(x, windows))
    halves = over_windows(x, windows, lambda plane, at: plane[at].sum() / 2)
    assert_allclose(pl.avg_pool3d(pl.asarray(x), 3, 2, 1, divisor_override=2), halves)


def test_even_adaptive_windows_are_a_plain_pool():
    x = pl.asarray(RANDOM.random((2, 12, 9)))
    for kind in ("max", "avg"):
        pools = getattr(pl, f"adaptive_{kind}_pool2d")(x, (3, None)), getattr(pl, f"{kind}_pool2d")(x, (4, 1))
        assert pl.dump(pools[0], stage="kernels") == pl.dump(pools[1], stage="kernels")


def test_adaptive_pools_take_named_extents():
    def pools(x):
        return pl.adaptive_avg_pool2d(x, (3, 2)), pl.adaptive_max_pool2d(x, 1, return_indices=True)[1]

    f = pl.trace(pools, [pl.Spec(pl.float64, (2, "height", "width"))])
    for shape in (7, 5), (2, 8):
        x = RANDOM.random((2, *shape))
        averages, indices = f(pl.asarray(x))
        assert_allclose(averages, means(x, list(map(adaptive, shape, (3, 2)))))
        assert_array_equal(indices.reshape(2), x.reshape(2, -1).argmax(1))
    with pytest.raises(ValueError, match="no elements to pool"):
        f(pl.zeros((2, 0, 3), dtype=pl.float64))


def test_unpooling_puts_the_maxima_back():
    x = np.float32([[1, 5, 2, 0, 9], [3, 4, 1, 7, 9], [9, 9, 9, 9, 9]])
    largest, indices = pl.max_pool2d(pl.asarray(x), 2, return_indices=True)
    restored = pl.max_unpool2d(largest, indices, 2, output_size=x.shape)
    assert restored.tolist() == [[0, 5, 0, 0, 0], [0, 0, 0, 7, 0], [0, 0, 0, 0, 0]]
    assert pl.max_unpool2d(largest, indices, 3, (2, 3), 1).shape == (1, 4)
    assert pl.max_unpool1d(pl.asarray([1, 2]), pl.asarray([3, 3]), 2).tolist() == [0, 0, 0, 2]
    with pytest.raises(IndexError, match="max_unpool2d"):
        pl.max_unpool2d(largest, indices, 2, output_size=(2, 4)).tolist()


def test_empty_batches_and_sizes():
    none = pl.zeros((0, 5, 7))
    assert pl.adaptive_max_pool2d(none, 3, return_indices=True)[1].shape == (0, 3, 3)
    assert pl.adaptive_avg_pool2d(pl.zeros((5, 7)), (0, 4)).shape == (0, 4)
    assert pl.max_unpool2d(*pl.max_pool2d(none, 2, return_indices=True), 2).shape == (0, 4, 6)


X = pl.zeros((4, 6))
AT = pl.zeros((4, 6), dtype=pl.int64)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: pl.max_pool3d(X, 2), ValueError, "too few axes"),
        (lambda: pl.adaptive_avg_pool3d(X, (None, None, None)), ValueError, "too few axes"),
        (lambda: pl.adaptive_max_pool2d(X, (1, 2, 3)), ValueError, "1 or 2 entries"),
        (lambda: pl.adaptive_avg_pool1d(X, -1), ValueError, "at least 0"),
        (lambda: pl.adaptive_avg_pool1d(X[:, :0], 2), ValueError, "no elements to pool"),
        (lambda: pl.adaptive_max_pool1d(X * 1j, 4), TypeError, "a real number"),
        (lambda: pl.avg_pool2d(X, 2, divisor_override=0), RuntimeError, "cannot be 0"),
        (lambda: pl.max_unpool2d(X, AT[1:], 2), ValueError, "do not have the shape"),
        (lambda: pl.max_unpool2d(X, X, 2), TypeError, "must be integers"),
        (lambda: pl.max_unpool2d(X, AT, 2, output_size=(8,)), ValueError, "output_size"),
        (lambda: pl.max_unpool1d(X, AT, 2, 0), ValueError, "stride"),
    ],
)
def test_wrong_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()
