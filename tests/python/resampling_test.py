"""interpolate, grid_sample and affine_grid, against matrices of weights that loops fill in."""

import functools
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import plait as pl

RANDOM = np.random.default_rng(0)


def cubic(distance, slope):
    if distance < 1:
        return (slope + 2) * distance**3 - (slope + 3) * distance**2 + 1
    return slope * (distance**3 - 5 * distance**2 + 8 * distance - 4) if distance < 2 else 0


ANTIALIASED = {
    "linear": lambda distance: max(1 - distance, 0),
    "cubic": lambda distance: cubic(distance, -0.5),
    "lanczos": lambda distance: np.sinc(distance) * np.sinc(distance / 3) * (distance < 3),
}


def resizing_matrix(old, new, mode, antialias=False, align_corners=False, scale=None):
    step = (old - 1) / (new - 1) if align_corners else 1 / (scale or new / old)
    matrix = np.zeros((new, old))
    for i, row in enumerate(matrix):
        center = i * step if align_corners else (i + 0.5) * step - 0.5
        if antialias:
            row[:] = [ANTIALIASED[mode](abs(j - center) / max(step, 1)) for j in range(old)]
            row /= row.sum()
            continue
        for j in range(math.floor(center) - 1, math.floor(center) + 3):
            distance = abs(j - center)
            row[min(max(j, 0), old - 1)] += (
                cubic(distance, -0.75) if mode == "cubic" else max(1 - distance, 0)
            )
    return matrix


@pytest.mark.parametrize(
    ("size", "options"),
    [
        ((20, 11), {"mode": "cubic"}),
        ((4, 80), {"mode": "cubic", "align_corners": True}),
        ((20, 31), {"mode": "linear"}),
        ((4, 70), {"mode": "linear", "antialias": True}),
        ((13, 7), {"mode": "cubic", "antialias": True}),  # with so many taps that they are read as runs
        ((5, 30), {"mode": "lanczos", "antialias": True}),
    ],
)
def test_filters_and_their_gradients(size, options):
    x, g = RANDOM.random((2, 9, 53)), RANDOM.random((2, *size))
    rows, columns = (resizing_matrix(old, new, **options) for old, new in zip(x.shape[1:], size, strict=True))
    y, pull_back = pl.vjp(lambda x: pl.interpolate(x, size, **options), pl.asarray(x))
    assert_allclose(y, rows @ x @ columns.T, atol=1e-12)
    assert_allclose(pull_back(pl.asarray(g))[0], rows.T @ g @ columns, atol=1e-12)


def test_bytes_are_rounded_after_each_axis_with_weights_of_22_places():
    image = RANDOM.choice(np.uint8([0, 255, 77]), (14, 61, 3))  # whose edges overshoot
    wanted = image.transpose(2, 0, 1)
    for new in 9, 23:  # the last axis first
        weights = np.round(resizing_matrix(wanted.shape[-1], new, "cubic", antialias=True) * 2**22)
        wanted = np.clip((wanted @ weights.T + 2**21) // 2**22, 0, 255).swapaxes(1, 2)
    found = pl.interpolate(pl.moveaxis(pl.asarray(image), -1, 0), (23, 9), mode="bicubic", antialias=True)
    assert found.dtype == pl.uint8
    assert_array_equal(found, wanted)


def test_a_nan_reaches_only_the_results_that_weigh_it():
    x = np.ones(60)
    x[29] = np.nan
    found = pl.interpolate(pl.asarray(x), 6, mode="linear", antialias=True)
    assert_allclose(found, [1, 1, np.nan, np.nan, 1, 1])


def test_nearest_exact_and_area():
    ramp = pl.arange(12)
    assert pl.interpolate(ramp, 5, mode="nearest-exact").tolist() == [1, 3, 6, 8, 10]
    assert pl.interpolate(ramp, 8, mode="nearest-exact").tolist() == [0, 2, 3, 5, 6, 8, 9, 11]
    assert pl.interpolate(ramp * 2, 5, mode="area").tolist() == [2, 6, 11, 16, 20]


def test_a_scale_factor_sets_the_size_and_the_spacing():
    x = RANDOM.random((1, 1, 10))
    found = pl.interpolate(pl.asarray(x), scale_factor=1.75, mode="cubic")
    assert_allclose(found, x @ resizing_matrix(10, 17, "cubic", scale=1.75).T)
    assert pl.interpolate(pl.asarray(x), 12, 1.75, mode="cubic").shape == (1, 1, 12)


def test_named_extents():
    def resize(x):
        return pl.interpolate(x, 5, mode="cubic", antialias=True), pl.interpolate(x, None, 1.5, mode="linear")

    f = pl.trace(resize, [pl.Spec(pl.float64, ("n",))])
    for n in 3, 41:
        x = RANDOM.random(n)
        small, large = f(pl.asarray(x))
        assert_allclose(small, resizing_matrix(n, 5, "cubic", antialias=True) @ x)
        assert_allclose(large, resizing_matrix(n, n * 3 // 2, "linear", scale=1.5) @ x)
    with pytest.raises(ValueError, match="give a size"):
        pl.trace(lambda x: pl.interpolate(x, scale_factor=0.3), [pl.Spec(pl.float64, ("n",))])


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact", "linear", "cubic"])
def test_a_named_axis_that_keeps_its_length_is_not_resampled(mode):
    def resize(x):
        return pl.interpolate(x, scale_factor=1.125, mode=mode)

    f = pl.trace(resize, [pl.Spec(pl.float64, ("n",))])
    kept, longer = pl.asarray(RANDOM.random(7)), pl.asarray(RANDOM.random(9))
    assert f(kept).tolist() == kept.tolist()
    assert_allclose(f(longer), resize(longer))


def weights_at(coordinate, length, mode, padding_mode, align_corners):
    """Of each element along one axis."""
    low, high = (0, length - 1) if align_corners else (-0.5, length - 0.5)

    def padded(place):
        while padding_mode == "reflection" and not low <= place <= high:
            place = 2 * (low if place < low else high) - place
        return place if padding_mode == "zeros" else min(max(place, 0), length - 1)

    place = low + (coordinate + 1) / 2 * (high - low)
    if mode == "nearest":
        return np.arange(length) == round(padded(place))
    if mode == "bilinear":
        return np.maximum(1 - abs(np.arange(length) - padded(place)), 0)
    taps = range(math.floor(place) - 1, math.floor(place) + 3)
    return sum((np.arange(length) == padded(tap)) * cubic(abs(tap - place), -0.75) for tap in taps)


def sampled(x, grid, *options):
    result = np.zeros((*x.shape[:2], *grid.shape[1:-1]))
    for batch, *point in np.ndindex(grid.shape[:-1]):
        axes = zip(grid[(batch, *point)], x.shape[:1:-1], strict=True)
        result[(batch, slice(None), *point)] = functools.reduce(
            np.matmul, [weights_at(*axis, *options) for axis in axes], x[batch]
        )
    return result


@pytest.mark.parametrize(
    ("rank", "options"),
    [
        (2, ("nearest", "zeros", False)),
        (3, ("nearest", "reflection", True)),
        (2, ("bilinear", "zeros", True)),
        (3, ("bilinear", "border", False)),
        (2, ("bilinear", "reflection", False)),
        (2, ("bicubic", "zeros", False)),
        (1, ("bicubic", "border", True)),
        (2, ("bicubic", "reflection", True)),
    ],
)
def test_grid_sample(rank, options):
    x, grid = RANDOM.random((2, 5, *(6, 3, 4)[:rank])), RANDOM.normal(0, 1.5, (2, *(9, 2, 3)[:rank], rank))
    assert_allclose(
        pl.grid_sample(pl.asarray(x), pl.asarray(grid), *options), sampled(x, grid, *options), atol=1e-12
    )


@pytest.mark.parametrize(
    ("mode", "padding_mode", "wanted"),
    [
        ("nearest", "zeros", [0, 0, 0, 0, 0]),
        ("bilinear", "zeros", [0, 0, 0, 0, 0]),
        ("bilinear", "border", [1, 1, 8, 1, 8]),
        ("bilinear", "reflection", [1, 1, 1, 1, 1]),
        ("bicubic", "border", [np.nan, np.nan, np.nan, 1, 8]),
    ],
)
def test_coordinates_that_are_huge_or_not_finite(mode, padding_mode, wanted):
    x, grid = (
        pl.asarray([[[1.0, 2, 4, 8]]]),
        pl.asarray([np.nan, -np.inf, np.inf, -1e30, 1e30]).reshape(1, 5, 1),
    )
    y, pull_back = pl.vjp(lambda grid: pl.grid_sample(x, grid, mode, padding_mode), grid)
    assert_array_equal(y[0, 0], wanted)
    if mode == "bilinear":
        assert not pull_back(pl.ones_like(y))[0].any()


def test_labels_keep_their_dtype_and_padding_hides_the_border():
    grid = pl.asarray([[[-0.5], [0.5], [4.0]]])
    assert pl.grid_sample(pl.asarray([[[2**60 + 1, 7]]]), grid, "nearest").tolist() == [[[2**60 + 1, 7, 0]]]
    assert pl.grid_sample(pl.asarray([[[np.nan, np.inf]]]), grid)[0, 0, 2].item() == 0


@pytest.mark.parametrize(("lengths", "align_corners"), [((3, 4), False), ((2, 1, 5), True)])
def test_affine_grid(lengths, align_corners):
    theta = RANDOM.random((2, len(lengths), len(lengths) + 1))
    ends = [(n > 1) * (1 if align_corners else 1 - 1 / n) for n in lengths]
    axes = np.meshgrid(
        *(np.linspace(-end, end, n) for end, n in zip(ends, lengths, strict=True)), indexing="ij"
    )
    points = np.stack([*axes[::-1], np.ones(lengths)], -1)
    found = pl.affine_grid(pl.asarray(theta), (2, 7, *lengths), align_corners)
    assert_allclose(found, np.einsum("bij,...j->b...i", theta, points), atol=1e-12)


X, GRID = pl.zeros((2, 3, 4, 5)), pl.zeros((2, 6, 7, 2))


def test_empty_batches_and_sizes():
    assert pl.grid_sample(X[:0], GRID[:0]).shape == (0, 3, 6, 7)
    assert pl.grid_sample(X, GRID[:, :0], "bicubic").shape == (2, 3, 0, 7)
    assert pl.interpolate(X, (0, 3), mode="bicubic", antialias=True).shape == (2, 3, 0, 3)
    assert pl.interpolate(X[..., :0], (2, 0), mode="area").shape == (2, 3, 2, 0)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: pl.interpolate(X), TypeError, "a size or a scale_factor"),
        (lambda: pl.interpolate(X, 3, antialias=True), RuntimeError, "nearest has no antialias"),
        (lambda: pl.interpolate(X, 3, mode="area", align_corners=True), RuntimeError, "area has no align"),
        (lambda: pl.interpolate(X, 3, mode="lanczos"), RuntimeError, "needs antialias"),
        (lambda: pl.interpolate(X, 3, mode="trilinear"), ValueError, "three extents"),
        (lambda: pl.interpolate(X, 3, (1, 2, 3)), ValueError, "needs 2 scale factors"),
        (lambda: pl.interpolate(X, scale_factor=np.nan), RuntimeError, "positive and finite"),
        (lambda: pl.interpolate(X, scale_factor=1e300), ValueError, "too many elements"),
        (lambda: pl.grid_sample(X[0, 0], GRID), ValueError, "one to three spatial axes"),
        (lambda: pl.grid_sample(X, GRID[:1]), ValueError, "must have its batch"),
        (lambda: pl.grid_sample(X, GRID[..., :1]), ValueError, "a last axis of 2"),
        (lambda: pl.grid_sample(X, GRID.astype(pl.int32)), TypeError, "must hold floats"),
        (lambda: pl.grid_sample(X > 0, GRID), TypeError, "cannot blend"),
        (lambda: pl.grid_sample(X[..., :0], GRID), ValueError, "no elements to sample"),
        (lambda: pl.affine_grid(pl.zeros((2, 3, 4)), X.shape), ValueError, r"a theta of \[2, 2, 3\]"),
        (lambda: pl.affine_grid(pl.zeros((2, 2, 3)), (2, 3)), ValueError, "spatial extents"),
    ],
)
def test_wrong_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()
