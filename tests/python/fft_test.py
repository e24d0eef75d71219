"""plait.fft, beside NumPy, SciPy and array-api-strict."""

import array_api_strict as strict
import numpy as np
import pytest
import scipy.fft
import scipy.signal
from comparing import given_to
from drawing import COMPLEX, FLOATS
from hypothesis import given
from hypothesis import strategies as st

import plait as pl

F = pl.fft
NORMS = st.sampled_from(["backward", "ortho", "forward"])


def noise(shape, dtype=np.float64, seed=0):
    real, imag = np.random.default_rng(seed).standard_normal((2, *shape))
    return np.asarray(real + 1j * imag if np.dtype(dtype).kind == "c" else real, dtype)


def widened(x):
    return x.astype(np.result_type(x, np.float64))


def assert_near(found, wanted, epsilons=6):
    """By the norm of the whole error, which is what a fast transform keeps small."""
    found, wanted = np.asarray(found), np.asarray(wanted)
    assert found.shape == wanted.shape
    assert found.dtype.kind == wanted.dtype.kind
    assert np.linalg.norm(found - wanted) <= epsilons * np.finfo(found.dtype).eps * np.linalg.norm(wanted)


def dtypes_for(name):
    return FLOATS if name.startswith(("rfft", "ihfft")) else COMPLEX


def launches_of(x):
    before = pl.counters()["kernels_launched"]
    x.eval()
    return pl.counters()["kernels_launched"] - before


@st.composite
def signals(draw, dtypes, min_dims=1):
    shape = draw(st.lists(st.sampled_from([2, 3, 4, 5, 6, 9, 16, 18]), min_size=min_dims, max_size=3))
    x = noise(shape, draw(st.sampled_from(dtypes)), draw(st.integers(0, 9)))
    return draw(
        st.sampled_from([x, np.asfortranarray(x), x[::-1].copy()[::-1], np.repeat(x, 2, -1)[..., ::2]])
    )


def hold_against_references(name, x, **options):
    found = getattr(F, name)(given_to(pl, x), **options)
    assert (
        np.asarray(found).dtype
        == np.from_dlpack(getattr(strict.fft, name)(strict.asarray(x), **options)).dtype
    )
    assert_near(found, getattr(np.fft, name)(widened(x), **options))


@given(st.data())
@pytest.mark.parametrize("names", [("fft", "ifft"), ("rfft", "ihfft"), ("irfft", "hfft")])
def test_along_one_axis(names, data):
    name = data.draw(st.sampled_from(names))
    x = data.draw(signals(dtypes_for(name)))
    n, axis = data.draw(st.none() | st.integers(1, 24)), data.draw(st.integers(-x.ndim, x.ndim - 1))
    hold_against_references(name, x, n=n, axis=axis, norm=data.draw(NORMS))


@given(st.data())
def test_along_several_axes(data):
    name = data.draw(st.sampled_from(["fftn", "ifftn", "rfftn", "irfftn"]))
    x = data.draw(signals(dtypes_for(name), min_dims=2))
    axes = data.draw(st.permutations(range(-x.ndim, 0)))[: data.draw(st.integers(1, x.ndim))]
    s = [data.draw(st.sampled_from([-1, 2, 5, 8])) for _ in axes]
    options = data.draw(st.sampled_from([{}, {"axes": axes}, {"axes": axes, "s": s}]))
    hold_against_references(name, x, norm=data.draw(NORMS), **options)


def test_two_axes_are_the_last_by_default():
    x = noise((3, 4, 6))
    for name in ["fft2", "ifft2", "rfft2", "irfft2"]:
        assert_near(getattr(F, name)(pl.asarray(x)), getattr(np.fft, name)(x))
    assert_near(F.fftn(pl.asarray(x), s=(5, 3)), np.fft.fftn(x, (5, 3), (1, 2)))


LENGTHS = [
    *[((19, 400), 1), ((62, 20), 0)],  # one kernel
    *[((4096,), 0), ((9000, 2), 0)],  # the four-step algorithm
    *[((17, 1009), 1), ((82, 5), 0)],  # Bluestein's, in one kernel
    *[((2053,), 0), ((2, 4106), 1)],  # and in several
]


@pytest.mark.parametrize(("shape", "axis"), LENGTHS)
@pytest.mark.parametrize(("name", "dtype"), [("fft", "c8"), ("ifft", "c16"), ("rfft", "f8"), ("irfft", "c8")])
def test_every_algorithm_is_accurate(name, dtype, shape, axis):
    x = noise(shape, dtype)
    found = getattr(F, name)(pl.asarray(x), shape[axis], axis)
    assert_near(found, getattr(np.fft, name)(widened(x), shape[axis], axis), epsilons=5)


def test_a_long_transform_keeps_its_digits():
    x = noise((1 << 20,), np.complex64)
    assert_near(F.fft(pl.asarray(x)), np.fft.fft(widened(x)), epsilons=2)


@pytest.mark.parametrize("n", [12, 15, 74])
def test_the_ends_of_a_real_spectrum_are_real(n):
    ends = [0, n // 2] if n % 2 == 0 else [0]
    spectrum = np.asarray(F.rfft(pl.asarray(noise((20, n)))))
    assert not spectrum.imag[:, ends].any()
    assert not np.signbit(spectrum.imag[:, ends]).any()
    spoiled = spectrum.copy()
    spoiled.imag[:, ends] = np.nan
    np.testing.assert_array_equal(F.irfft(pl.asarray(spoiled), n), F.irfft(pl.asarray(spectrum), n))


@pytest.mark.parametrize("n", [12, 74])
@pytest.mark.parametrize("special", [np.nan, np.inf, 1e300])
def test_one_line_does_not_reach_another(n, special):
    x = noise((20, n))
    clean = np.asarray(F.rfft(pl.asarray(x)))
    x[7, 3] = special
    found = np.asarray(F.rfft(pl.asarray(x)))
    np.testing.assert_array_equal(np.delete(found, 7, 0), np.delete(clean, 7, 0))
    assert (np.isfinite(found[7]) == np.isfinite(special)).all()


def test_other_dtypes_and_empty_shapes():
    assert F.fft(pl.arange(4)).tolist() == [6, -2 + 2j, -2, -2 - 2j]
    assert F.rfft(pl.ones(4, dtype=pl.float16)).dtype == pl.complex64
    assert F.rfft(pl.zeros((0, 8))).shape == (0, 5)
    assert F.fft(pl.zeros((2, 0)), n=3).tolist() == [[0] * 3] * 2


def test_the_default_float_is_computed_again_in_doubles():
    found = F.fft(pl.linspace(0, 1, 30)) * pl.ones(30, dtype=pl.float64)
    assert_near(found, np.fft.fft(np.linspace(0, 1, 30)))
    assert_near(F.fftfreq(30, 0.1) * pl.ones(30, dtype=pl.float64), np.fft.fftfreq(30, 0.1))


@pytest.mark.parametrize("n", [1, 6, 7])
def test_frequencies_and_shifts(n):
    for name in ["fftfreq", "rfftfreq"]:
        assert getattr(F, name)(n).dtype == pl.float32
        assert_near(getattr(F, name)(n, d=0.3, dtype=pl.float64), getattr(np.fft, name)(n, 0.3), epsilons=1)
    x = np.arange(n * 5).reshape(n, 5)
    for name in ["fftshift", "ifftshift"]:
        for axes in [None, 0, (-1,), ()]:
            np.testing.assert_array_equal(
                getattr(F, name)(pl.asarray(x), axes), getattr(np.fft, name)(x, axes)
            )


X = pl.zeros((4, 6))
REFUSALS = [
    (lambda: F.fft(X, n=0), ValueError, "fft: the length of a transform must be from 1"),
    (lambda: F.fft(X, n=2**31), ValueError, r"from 1 to 2\^30"),
    (lambda: F.irfft(X[:, :1]), ValueError, "and is 0"),
    (lambda: F.fft(X, axis=2), (ValueError, IndexError), "axis 2"),
    (lambda: F.fft(X, norm="both"), ValueError, "norm is one of"),
    (lambda: F.rfft(X + 1j), TypeError, "takes a real signal"),
    (lambda: F.fftn(X, s=(2,), axes=(0, 1)), ValueError, "1 lengths for 2 axes"),
    (lambda: F.fftn(X, axes=(0, -2)), ValueError, "twice"),
    (lambda: F.fftn(X[0, 0]), ValueError, "no axis"),
    (lambda: F.fft(pl.zeros((1,) * 30)), ValueError, "too many axes"),
    (lambda: F.fftfreq(0), ValueError, "at least 1"),
    (lambda: F.fftfreq(4, dtype=pl.int32), TypeError, "real floats"),
    (lambda: F.stft(X, 8, center=False), ValueError, "too short"),
    (lambda: F.stft(X, 4, 0), ValueError, "hop_length"),
    (lambda: F.stft(X, 4, window=pl.ones(5)), ValueError, "at most 4 elements"),
    (lambda: F.istft(X, 8), ValueError, "5 frequencies"),
    (lambda: F.istft(X, 6, 7), ValueError, "gaps"),
    (lambda: F.fftconvolve(X, X[0]), ValueError, "differ in rank"),
    (lambda: F.fftconvolve(X, X.T, "valid"), ValueError, "no part is valid"),
    (lambda: F.fftconvolve(X, X.T, axes=1), ValueError, "do not broadcast"),
    (lambda: F.fftconvolve(X, X[:0]), ValueError, "empty"),
    (
        lambda: pl.trace(F.fft, [pl.Spec(pl.float32, ("n",))]),
        ValueError,
        "must be a number, and is n: pass one",
    ),
]


@pytest.mark.parametrize(("call", "kind", "words"), REFUSALS)
def test_bad_arguments_are_refused(call, kind, words):
    with pytest.raises(kind, match=words) as refusal:
        call()
    assert "fft.py" not in str(refusal.value)


def test_a_window_and_a_magnitude_fuse_into_the_transform():
    frames, window = noise((40, 400), np.float32), np.hanning(400).astype(np.float32)
    power = abs(F.rfft(pl.asarray(frames) * pl.asarray(window))) ** 2
    assert launches_of(power) == 1
    assert_near(power, abs(np.fft.rfft(widened(frames) * window)) ** 2)
    in_four_steps = abs(F.fft(pl.asarray(noise((4096,), np.complex64))))
    assert launches_of(in_four_steps) == 2
    of_a_prime = abs(F.fft(pl.asarray(noise((20, 1009), np.complex64))))
    assert launches_of(of_a_prime) == 1


def test_a_spectrum_is_not_stored_on_its_way_to_a_product():
    samples, filters = pl.asarray(noise((16000,), np.float32)), pl.asarray(noise((201, 80), np.float32))
    text = pl.explain((abs(F.stft(samples, 400, 160)) ** 2).mT @ filters)
    assert text.startswith("2 launches")
    assert "f32[101, 201]" in text or "f32[201, 101]" in text


def test_a_transform_reads_what_it_overwrites():
    x = noise((40, 16))
    found = pl.asarray(x).eval()
    found[1:, :9] = pl.real(F.rfft(found[:-1]))
    x[1:, :9] = np.fft.rfft(x[:-1]).real
    assert_near(found, x)


def stft_in_numpy(x, n_fft, hop, window, center, pad_mode, normalized):
    spare = n_fft - len(window)
    margin = n_fft // 2 if center else 0
    padded = np.pad(x, [(0, 0)] * (x.ndim - 1) + [(margin, margin)], pad_mode)
    frames = np.lib.stride_tricks.sliding_window_view(padded, n_fft, -1)[..., ::hop, :]
    transform = np.fft.fft if x.dtype.kind == "c" else np.fft.rfft
    window = np.pad(window, (spare // 2, spare - spare // 2))
    return transform(frames * window, norm="ortho" if normalized else None).mT


@pytest.mark.parametrize(
    ("shape", "dtype", "n_fft", "hop", "width", "center", "pad_mode", "normalized"),
    [
        ((5000,), "f4", 400, 160, 400, True, "reflect", False),
        ((3, 301), "f8", 32, 8, 27, True, "constant", True),
        ((2, 2, 100), "f8", 15, 4, 15, True, "edge", False),
        ((203,), "c16", 16, 5, 16, True, "wrap", True),
        ((160,), "f8", 16, 16, 16, False, "reflect", False),
    ],
)
def test_stft_and_back(shape, dtype, n_fft, hop, width, center, pad_mode, normalized):
    x = noise(shape, dtype)
    window = np.hamming(width).astype(x.real.dtype)
    options = {"window": pl.asarray(window), "center": center, "normalized": normalized}
    spectra = F.stft(pl.asarray(x), n_fft, hop, pad_mode=pad_mode, **options)
    assert_near(spectra, stft_in_numpy(widened(x), n_fft, hop, window, center, pad_mode, normalized))
    restored = F.istft(spectra, n_fft, hop, length=shape[-1], return_complex=dtype == "c16", **options)
    assert_near(restored, x, epsilons=20)


@pytest.mark.parametrize(("n_fft", "scale"), [(4096, 1), (16, 1e-7), (16, 1e7)])
def test_istft_restores_every_sample_that_a_window_reaches(n_fft, scale):
    options = {"window": pl.asarray(np.hanning(n_fft) * scale), "center": False}
    x = noise((2 * n_fft,), np.float64)
    again = np.asarray(F.istft(F.stft(pl.asarray(x), n_fft, **options), n_fft, **options))
    np.testing.assert_allclose(again, [0, *x[1:-1], 0], atol=1e-7)


def test_istft_is_a_least_squares_fit():
    spectra, window = noise((9, 12), np.complex128), scipy.signal.get_window("hann", 16)
    wanted = scipy.signal.istft(spectra / window.sum(), window=window, nperseg=16, noverlap=12)[1]
    assert_near(F.istft(pl.asarray(spectra), 16, window=pl.asarray(window)), wanted)
    uncentred = F.istft(pl.asarray(spectra), 16, window=pl.asarray(window), center=False, length=70)
    assert uncentred[0] == 0  # where the window is 0
    assert uncentred[60:].tolist() == [0] * 10


@pytest.mark.parametrize(
    ("first", "second", "axes", "dtype"),
    [
        ((30,), (7,), None, "f4"),
        ((6,), (21,), None, "c16"),
        ((9, 12), (4, 3), None, "f8"),
        ((3, 20), (1, 6), 1, "f8"),
        ((1, 20), (3, 6), None, "f8"),
        ((2, 3000), (2, 33), -1, "f8"),
        ((10, 1), (2500, 2), 0, "c8"),
    ],
)
def test_fftconvolve(first, second, axes, dtype):
    a, b = noise(first, dtype), noise(second, dtype, seed=1)
    for mode in ["full", "same", "valid"]:
        if (first, second, mode) == ((1, 20), (3, 6), "valid"):
            continue
        wanted = scipy.signal.fftconvolve(widened(a), widened(b), mode, axes)
        assert_near(F.fftconvolve(pl.asarray(a), pl.asarray(b), mode, axes), wanted, epsilons=10)


def test_named_extents():
    window, taps = pl.asarray(np.hamming(16)), pl.asarray(noise((9,)))

    def program(x):
        spectra = F.stft(x, 16, 4, window=window)
        restored = F.istft(spectra, 16, 4, window=window, length=x.shape[0])
        return spectra, restored, F.fftconvolve(x, taps, "same"), F.fftshift(F.rfft(x, 12))

    function = pl.trace(program, [pl.Spec(pl.float64, ("samples",))])
    for samples in [9, 700]:
        x = pl.asarray(noise((samples,)))
        for found, wanted in zip(function(x), program(x), strict=True):
            assert_near(found, wanted, epsilons=10)


DIFFERENTIATED = {
    "fft": lambda xp, x: xp.fft.fft(x + 2j * x**2, 7, 0, "ortho"),
    "ifft": lambda xp, x: xp.fft.ifft(x),
    "rfft": lambda xp, x: xp.fft.rfft(x, axis=0),
    "odd rfft": lambda xp, x: xp.fft.rfft(x),
    "irfft": lambda xp, x: xp.fft.irfft(x + 1j * x**2, axis=0),
    "odd irfft": lambda xp, x: xp.fft.irfft(x - 1j * x, 9),
}


@pytest.mark.parametrize("name", DIFFERENTIATED)
def test_derivatives(name):
    x, direction, step = noise((4, 5)), noise((4, 5), seed=1), 1e-5
    weights = noise(DIFFERENTIATED[name](np, x).shape, np.complex128, seed=2)

    def loss(xp, x):
        return xp.sum(xp.real(DIFFERENTIATED[name](xp, x) * xp.asarray(weights)) ** 2)

    below, at, above = (loss(np, x + each * direction) for each in (-step, 0, step))
    at_x, along = pl.asarray(x), pl.asarray(direction)

    def slope(x):
        return pl.sum(pl.grad(lambda x: loss(pl, x))(x) * along)

    assert float(slope(at_x)) == pytest.approx((above - below) / (2 * step), rel=1e-6)
    assert float(pl.jvp(lambda x: loss(pl, x), (at_x,), (along,))[1]) == pytest.approx(float(slope(at_x)))
    curvature = pl.sum(pl.grad(slope)(at_x) * along)
    assert float(curvature) == pytest.approx((above - 2 * at + below) / step**2, rel=1e-3)


def test_under_vmap_and_in_a_loop():
    x = noise((5, 3, 8))
    assert_near(
        pl.vmap(lambda row: F.rfft(row, axis=0), in_axes=2)(pl.asarray(x)),
        np.fft.rfft(x, axis=0).transpose(2, 0, 1),
    )
    damping = np.linspace(1, 0.5, 5)
    found = pl.fori_loop(0, 3, lambda _, u: F.irfft(F.rfft(u) * pl.asarray(damping)), pl.asarray(x))
    assert_near(found, np.fft.irfft(np.fft.rfft(x) * damping**3))


IN_SCIPY = {
    "fft": lambda x: scipy.fft.ifft(scipy.fft.fft(x, 20, norm="ortho"), axis=0),
    "rfftn": lambda x: scipy.fft.irfftn(scipy.fft.rfftn(x) ** 2),
    "hfft": lambda x: scipy.fft.fftshift(scipy.fft.hfft(scipy.fft.ihfft(x))),
    "fftconvolve": lambda x: scipy.signal.fftconvolve(x, x[:3, :5], mode="same"),
    "hilbert": scipy.signal.hilbert,
}


@pytest.mark.parametrize("name", IN_SCIPY)
def test_scipy_takes_tensors(name):
    x = noise((6, 14))
    found = IN_SCIPY[name](pl.asarray(x))
    assert isinstance(found, pl.Tensor)
    assert_near(found, IN_SCIPY[name](x), epsilons=10)
