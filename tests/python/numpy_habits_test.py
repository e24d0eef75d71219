"""NumPy's spellings beyond the standard, and the layers, against NumPy and their formulas."""

import copy

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

import plait as pl

A = np.random.default_rng(0).normal(size=(4, 1, 6))


@pytest.mark.parametrize(
    "call",
    [
        lambda xp, x: xp.diff(x, 2),
        lambda xp, x: xp.diff(x, 1, 0, prepend=0, append=x[:2]),
        lambda xp, x: xp.diff((x * 9).astype(int), prepend=3),
        lambda xp, x: xp.diff(x, 0, prepend=1),
        lambda xp, x: xp.diff(abs(x * 50).astype(np.uint8), prepend=0),
        lambda xp, x: xp.stack([xp.sort(x, 0), xp.roll(xp.flip(x, 2), 1, 0), xp.ones(x.shape, float)], 1),
        lambda xp, x: xp.pad(x, 1),
        lambda xp, x: xp.pad(x, (1, 2), "edge"),
        lambda xp, x: xp.pad(x, [(2, 0)], mode="wrap"),
        lambda xp, x: xp.pad(x[:, 0], [(1, 0), (2, 3)]),
        lambda xp, x: xp.pad(x, 9, mode="symmetric"),
        lambda xp, x: xp.arange(x.min(), x.max(), x.std()),
        lambda xp, x: xp.arange(xp.argmax(x)),
        lambda xp, x: xp.linspace(x.min(), x.max(), 9),
        lambda xp, x: xp.linspace(0, x.max(), xp.argmax(x), endpoint=False),
        lambda xp, x: xp.cumsum(x),
        lambda xp, x: xp.cumprod(x, 2),
        lambda xp, x: xp.diagonal(x[:, 0], 1),
        lambda xp, x: x.diagonal(-1, 2, 0),
        lambda xp, x: x.diagonal(),
        lambda xp, x: x.flatten(),
        lambda xp, x: x[0, 0, 0].flatten(),
        lambda xp, x: x.squeeze(),
        lambda xp, x: x.squeeze(1).transpose(1, 0),
        lambda xp, x: x.transpose(),
        lambda xp, x: x.transpose(2, 0, 1),
        lambda xp, x: x.transpose((1, 0, 2)).copy(),
        lambda xp, x: xp.transpose(x),
        lambda xp, x: x.swapaxes(0, -1),
        lambda xp, x: xp.concat(xp.split(x, 3, axis=-1)),
        lambda xp, x: xp.concat(xp.split(x, [1, -1, 2, 9])[::-1]),
        lambda xp, x: xp.repeat(x, 2, axis=1),
    ],
)
def test_as_in_numpy(call):
    found, wanted = np.asarray(call(pl, pl.asarray(A))), call(np, A)
    assert (found.shape, found.dtype) == (wanted.shape, wanted.dtype)
    assert_allclose(found, wanted, rtol=1e-14, atol=1e-15)


def test_which_of_them_are_views():
    x = pl.zeros((2, 1, 4))
    copies, windows = [x.copy(), x.flatten(), pl.copy(x)], x.unfold(2, 2)
    pl.split(x, 2, axis=2)[1][0] = 1
    x.squeeze().transpose()[0] = 2
    x.swapaxes(0, 2).narrow(0, 1, 1)[...] = 3
    assert x.tolist() == [[[2, 3, 1, 1]], [[2, 3, 0, 0]]]
    assert windows[0, 0].tolist() == [[2, 3], [3, 1], [1, 1]]
    for each in copies:
        each += 1
        assert each.sum() == 8
    assert x.sum() == 12
    for view in [windows, x[:, 0].diagonal()]:
        with pytest.raises(ValueError, match="read-only"):
            view[...] = 0


def test_a_copy_is_pending_unless_it_reads_borrowed_memory():
    assert not (pl.ones(3) + 1).copy().is_evaluated
    a = np.ones((2, 2))
    borrowed = pl.asarray(a, copy=False)
    copies = [borrowed.copy(), (borrowed * 1).flatten(), copy.copy(borrowed), borrowed.astype(float)]
    a[:] = 5
    assert [each.sum().item() for each in copies] == [4] * 4


def test_transpose_does_not_pass_for_pytorchs():
    for x, axes in [(pl.zeros((2, 2)), (0, 1)), (pl.zeros((2, 2)), (-2, -1)), (pl.zeros((2, 2, 2)), (1, 2))]:
        with pytest.raises(ValueError, match="swapaxes"):
            x.transpose(*axes)


def test_whole_comparisons_and_bits():
    x = pl.asarray([1.0, 2.0])
    assert pl.allclose(x, x + 1e-6) and not pl.allclose(x, x + 1e-6, rtol=0)
    assert pl.allclose(x * 0, 0) and not pl.allclose(x, 1)
    assert pl.array_equal(x, pl.asarray([1, 2])) and not pl.array_equal(x, x[None])
    assert pl.bitcast(x, "uint32").tolist() == [0x3F800000, 0x40000000]
    assert (x.tobytes(), x.nbytes) == (np.float32([1, 2]).tobytes(), 8)


def test_a_result_goes_straight_into_an_array():
    canvas = np.zeros((9, 14))
    x = pl.asarray(A[:, 0])
    before = pl.counters()["bytes_allocated"]
    (x * 2).copy_to(canvas[8:0:-2, 1:13:2])
    assert pl.counters()["bytes_allocated"] == before
    assert_array_equal(canvas[8:0:-2, 1:13:2], A[:, 0] * 2)
    assert np.count_nonzero(canvas) == A.size
    for error, destination in [
        (ValueError, np.zeros((6, 4))),
        (TypeError, np.zeros((4, 6), np.float32)),
        (ValueError, np.zeros((4, 6), ">f8")),
        (ValueError, np.broadcast_to(np.zeros(6), (4, 6))),
        (TypeError, x),
    ]:
        with pytest.raises(error):
            x.copy_to(destination)


def test_scans_and_pools():
    x = pl.asarray(A)
    assert_array_equal(pl.cummax(x, 2), np.maximum.accumulate(A, 2))
    assert_array_equal(pl.cummin(x), np.minimum.accumulate(A.ravel()))
    assert_array_equal(
        pl.max_pool1d(x, 2, stride=1, dilation=2), sliding_window_view(A, 3, 2)[..., ::2].max(-1)
    )
    assert_allclose(
        pl.avg_pool1d(x, 4, ceil_mode=True), np.stack([A[..., :4].mean(-1), A[..., 4:].mean(-1)], -1)
    )
    ones = pl.ones((2, 2))
    assert pl.avg_pool2d(ones, 2, padding=1).tolist() == [[0.25, 0.25]] * 2
    assert pl.avg_pool2d(ones, 2, padding=1, count_include_pad=False).tolist() == [[1, 1]] * 2
    assert pl.max_pool2d(pl.ones((3, 3)), 2, ceil_mode=True).shape == (2, 2)


def test_norms_and_resampling():
    a = A.reshape(2, 4, 3)
    x, weight = pl.asarray(a), pl.arange(4, dtype=float)
    output, mean, variance = pl.batch_norm_training(x, weight, eps=0.5)
    assert_allclose(mean, a.mean((0, 2)))
    assert_allclose(variance, a.var((0, 2)))
    wanted = (
        (a - a.mean((0, 2), keepdims=True))
        / np.sqrt(a.var((0, 2), keepdims=True) + 0.5)
        * np.arange(4)[:, None]
    )
    assert_allclose(output, wanted)
    assert_allclose(pl.batch_norm(x, mean, variance, weight, weight, eps=0.5), wanted + np.arange(4)[:, None])
    groups = a.reshape(2, 2, 6)
    wanted = (groups - groups.mean(-1, keepdims=True)) / np.sqrt(groups.var(-1, keepdims=True) + 1e-5)
    assert_allclose(pl.group_norm(x, 2), wanted.reshape(a.shape))

    ramp = pl.asarray([0.0, 3.0])
    assert pl.interpolate(pl.ones((1, 1, 2, 2)), 4).shape == (1, 1, 4, 4)
    assert pl.interpolate(ramp, 4).tolist() == [0, 0, 3, 3]
    assert pl.interpolate(ramp, 4, mode="linear").tolist() == [0, 0.75, 2.25, 3]
    assert_allclose(pl.interpolate(ramp, 4, mode="linear", align_corners=True), [0, 1, 2, 3], rtol=1e-6)


def test_draws_and_losses():
    key, weights = pl.random_key(1), pl.asarray([0.0, 1.0, 3.0])
    assert sorted(pl.multinomial(weights, 2).tolist()) == [1, 2]
    draws = pl.multinomial(weights, 4000, replacement=True, key=key)
    assert pl.array_equal(draws, pl.multinomial(weights, 4000, replacement=True, key=key))
    assert abs((draws == 2).mean().item() - 0.75) < 0.03
    assert pl.array_equal(pl.dropout(pl.ones(99), 0.5, key=key), 2 * (pl.rand(99, key=key) >= 0.5))
    assert not pl.array_equal(pl.dropout(pl.ones(99), 0.5), pl.dropout(pl.ones(99), 0.5))

    logits, labels = pl.zeros((3, 4)), pl.asarray([0, -1, 2])
    assert_allclose(
        pl.cross_entropy(logits, labels, reduction="none", ignored_label=-1), np.log([4, 1, 4]), 1e-6
    )
    assert_allclose(pl.cross_entropy(logits, labels, reduction="sum", ignored_label=-1), 2 * np.log(4), 1e-6)


def test_a_profiler_times_the_kernels_of_its_block():
    x = pl.asarray(A)
    with pl.Profiler() as profiler:
        for _ in range(3):
            pl.exp(x).eval()
    pl.sin(x).eval()
    (kernel,) = profiler.kernels()
    assert (kernel.calls, kernel.bytes, kernel.on_gpu) == (3, 3 * 2 * A.nbytes, False)
    assert kernel.lines[0].startswith("numpy_habits_test.py:")
    assert kernel.name in profiler.table() and kernel.name in profiler.chrome_trace()
