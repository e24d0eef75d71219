"""Fourier transforms in single precision, and a speech model's log-mel spectrogram."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np

from comparison.peer import Call
from science_comparison.workload import Arrays, Prepare, Workload, in_jax, in_plait, relative_error

N_FFT, HOP, RATE, BANDS = 400, 160, 16_000, 80


def in_scipy(function: Callable[..., Any]) -> Prepare:
    """The function takes scipy.fft, which has a worker for each core, and then arrays."""

    def prepare(*inputs: np.ndarray) -> Call:
        import scipy.fft

        workers = len(os.sched_getaffinity(0))

        def call() -> Any:
            with scipy.fft.set_workers(workers):
                return function(scipy.fft, *inputs)

        return call

    return prepare


def transform(name: str, function: str, shape: tuple[int, ...]) -> Workload:
    def inputs() -> Arrays:
        real, imag = np.random.default_rng(0).standard_normal((2, *shape), dtype=np.float32)
        return (real if function.startswith("r") else real + np.complex64(1j) * imag,)

    def error(given: Arrays, results: Arrays) -> float:
        (x,) = given
        return relative_error(results[0], getattr(np.fft, function)(x.astype(np.result_type(x, np.float64))))

    def run(xp: Any, x: Any) -> Any:
        return getattr(xp.fft, function)(x)

    contenders = {
        "plait": in_plait(run),
        "scipy": in_scipy(lambda fft, x: getattr(fft, function)(x)),
        "jax": in_jax(run),
    }
    return Workload(name, inputs, contenders, error, 2e-6)


def speech() -> Arrays:
    """30 s of 16-bit samples, a Hann window, and triangular filters that are evenly spaced in mels."""
    samples = (3000 * np.random.default_rng(0).standard_normal(30 * RATE)).astype(np.int16)
    window = np.hanning(N_FFT + 1)[:-1]
    edges = 700 * np.expm1(np.linspace(0, np.log1p(RATE / 2 / 700), BANDS + 2))
    hertz = np.fft.rfftfreq(N_FFT, 1 / RATE)
    filters = np.stack([np.interp(hertz, edges[band : band + 3], [0, 1, 0]) for band in range(BANDS)], axis=1)
    return samples, window.astype(np.float32), filters.astype(np.float32)


def log_mel(xp: Any, spectra: Any, filters: Any) -> Any:
    levels = xp.log10(xp.maximum((xp.real(spectra) ** 2 + xp.imag(spectra) ** 2) @ filters, 1e-10))
    return xp.maximum(levels, xp.max(levels) - 8)


def log_mel_in_plait(pl: Any, samples: Any, window: Any, filters: Any) -> Any:
    spectra = pl.fft.stft(samples.astype(pl.float32) / 32768, N_FFT, HOP, window=window)
    return log_mel(pl, spectra.mT, filters)


def log_mel_in_jax(jnp: Any, samples: Any, window: Any, filters: Any) -> Any:
    import jax

    padded = jnp.pad(samples.astype(jnp.float32) / 32768, N_FFT // 2, mode="reflect")
    starts = jnp.arange(0, padded.shape[0] - N_FFT + 1, HOP)
    frames = jax.vmap(lambda start: jax.lax.dynamic_slice(padded, (start,), (N_FFT,)))(starts)
    return log_mel(jnp, jnp.fft.rfft(frames * window), filters)


def log_mel_in_numpy(fft: Any, samples: np.ndarray, window: np.ndarray, filters: np.ndarray) -> Any:
    padded = np.pad(samples.astype(window.dtype) / 32768, N_FFT // 2, mode="reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, N_FFT)[::HOP]
    return log_mel(np, fft.rfft(frames * window), filters)


def log_mel_error(given: Arrays, results: Arrays) -> float:
    samples, window, filters = given
    return relative_error(results[0], log_mel_in_numpy(np.fft, samples, window.astype(np.float64), filters))


WORKLOADS = [
    transform("fft_400", "fft", (3000, 400)),
    transform("fft_1009", "fft", (1000, 1009)),
    transform("fft_4096", "fft", (256, 4096)),
    transform("fft_1048576", "fft", (1 << 20,)),
    transform("fft_1024x1024", "fft2", (1024, 1024)),
    transform("rfft_400", "rfft", (3000, 400)),
    transform("rfft_1048576", "rfft", (1 << 20,)),
    Workload(
        "log_mel",
        speech,
        {
            "plait": in_plait(log_mel_in_plait),
            "scipy": in_scipy(log_mel_in_numpy),
            "jax": in_jax(log_mel_in_jax),
        },
        log_mel_error,
        1e-3,
    ),
]
