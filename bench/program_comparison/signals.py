"""Audio."""

from typing import Any

import numpy as np
import scipy.signal
from numpy.lib.stride_tricks import sliding_window_view

from program_comparison.program import Arrays, Program

RATE, FRAME, HOP, BANDS = 16_000, 400, 160, 80
B0, B1, B2, A1, A2 = 0.2, 0.4, 0.2, -0.37, 0.2


def frames_of(xp: Any, signal: Any) -> Any:
    if xp is np:
        return sliding_window_view(signal, FRAME)[::HOP]
    return signal[xp.arange(0, len(signal) - FRAME + 1, HOP)[:, None] + xp.arange(FRAME)]


def log_mel(xp: Any, samples: Any, window: Any, filters: Any) -> Any:
    signal = xp.pad(samples.astype(np.float32) / 32768, FRAME // 2, mode="reflect")
    spectra = xp.fft.rfft(frames_of(xp, signal) * window)
    power = xp.square(spectra.real) + xp.square(spectra.imag)
    levels = xp.log10(xp.maximum(power @ filters, 1e-10))
    return xp.maximum(levels, levels.max() - 8)


def biquad(xp: Any, samples: Any) -> Any:
    return scipy.signal.lfilter(*np.array([[B0, B1, B2], [1, A1, A2]], np.float32), samples, axis=0)


def biquad_in_jax(xp: Any, samples: Any) -> Any:
    from jax import lax

    def step(delays: Any, sample: Any) -> Any:
        output = B0 * sample + delays[0]
        return (B1 * sample - A1 * output + delays[1], B2 * sample - A2 * output), output

    silence = xp.zeros_like(samples[0])
    return lax.scan(step, (silence, silence), samples)[1]


def noise_and_tables(random: np.random.Generator) -> Arrays:
    """30 s of noise, a Hann window, and triangular filters that are evenly spaced in mels."""
    corners = 700 * np.expm1(np.linspace(0, np.log1p(RATE / 2 / 700), BANDS + 2))
    hertz = np.fft.rfftfreq(FRAME, 1 / RATE)
    filters = np.stack([np.interp(hertz, corners[band : band + 3], [0, 1, 0]) for band in range(BANDS)], 1)
    samples = random.normal(0, 3000, 30 * RATE).astype(np.int16)
    return samples, np.hanning(FRAME + 1)[:-1].astype(np.float32), filters.astype(np.float32)


PROGRAMS = [
    Program(log_mel, noise_and_tables, 2e-3),
    Program(
        biquad,
        lambda random: (random.standard_normal((4800, 8), np.float32),),
        1e-4,
        in_jax=biquad_in_jax,
        has_tiny_steps=True,
    ),
]
