"""Fourier transforms of any length: the array API standard's extension, and a few more."""

from collections.abc import Sequence
from typing import Literal

from plait import _core
from plait._core import Device, Extent, Tensor
from plait._dtypes import DTypeLike

__all__ = [
    "fft",
    "fft2",
    "fftconvolve",
    "fftfreq",
    "fftn",
    "fftshift",
    "hfft",
    "ifft",
    "ifft2",
    "ifftn",
    "ifftshift",
    "ihfft",
    "irfft",
    "irfft2",
    "irfftn",
    "istft",
    "rfft",
    "rfft2",
    "rfftfreq",
    "rfftn",
    "stft",
]

# Which direction divides by the length. With "ortho", both divide by its square root.
Norm = Literal["backward", "ortho", "forward"] | None
Lengths = Sequence[int] | None
Axes = int | Sequence[int] | None


def fft(x: Tensor, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Tensor:
    """The discrete Fourier transform along an axis, which is first cut or padded with zeros to length n."""
    return _core._fft(x, n, axis, norm)


def ifft(x: Tensor, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Tensor:
    """The inverse of fft."""
    return _core._ifft(x, n, axis, norm)


def rfft(x: Tensor, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Tensor:
    """Of a real signal: the n // 2 + 1 frequencies that are not negative."""
    return _core._rfft(x, n, axis, norm)


def irfft(x: Tensor, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Tensor:
    """The inverse of rfft. It gives n real numbers, by default 2 * (m - 1) for m frequencies."""
    return _core._irfft(x, n, axis, norm)


def hfft(x: Tensor, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Tensor:
    """The real spectrum of a signal with Hermitian symmetry, from its first half. n is as for irfft."""
    return _core._hfft(x, n, axis, norm)


def ihfft(x: Tensor, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Tensor:
    """The inverse of hfft."""
    return _core._ihfft(x, n, axis, norm)


def fftn(x: Tensor, s: Lengths = None, axes: Axes = None, norm: Norm = "backward") -> Tensor:
    """fft along several axes, with the lengths s. By default they are the last len(s), or else all."""
    return _core._fftn(x, s, axes, norm)


def ifftn(x: Tensor, s: Lengths = None, axes: Axes = None, norm: Norm = "backward") -> Tensor:
    """The inverse of fftn."""
    return _core._ifftn(x, s, axes, norm)


def rfftn(x: Tensor, s: Lengths = None, axes: Axes = None, norm: Norm = "backward") -> Tensor:
    """rfft along the last of the axes, and fft along the others."""
    return _core._rfftn(x, s, axes, norm)


def irfftn(x: Tensor, s: Lengths = None, axes: Axes = None, norm: Norm = "backward") -> Tensor:
    """The inverse of rfftn."""
    return _core._irfftn(x, s, axes, norm)


def fft2(x: Tensor, s: Lengths = None, axes: Axes = (-2, -1), norm: Norm = "backward") -> Tensor:
    """fftn, by default along the last two axes."""
    return _core._fftn(x, s, axes, norm)


def ifft2(x: Tensor, s: Lengths = None, axes: Axes = (-2, -1), norm: Norm = "backward") -> Tensor:
    """ifftn, by default along the last two axes."""
    return _core._ifftn(x, s, axes, norm)


def rfft2(x: Tensor, s: Lengths = None, axes: Axes = (-2, -1), norm: Norm = "backward") -> Tensor:
    """rfftn, by default along the last two axes."""
    return _core._rfftn(x, s, axes, norm)


def irfft2(x: Tensor, s: Lengths = None, axes: Axes = (-2, -1), norm: Norm = "backward") -> Tensor:
    """irfftn, by default along the last two axes."""
    return _core._irfftn(x, s, axes, norm)


def fftfreq(
    n: int | Extent, d: float = 1.0, *, dtype: DTypeLike | None = None, device: Device | str | None = None
) -> Tensor:
    """The frequency of each result of fft, in cycles per unit, for n samples that are d units apart."""
    return _core._fftfreq(n, d, dtype, device)


def rfftfreq(
    n: int | Extent, d: float = 1.0, *, dtype: DTypeLike | None = None, device: Device | str | None = None
) -> Tensor:
    """The frequency of each result of rfft, in cycles per unit, for n samples that are d units apart."""
    return _core._rfftfreq(n, d, dtype, device)


def fftshift(x: Tensor, axes: Axes = None) -> Tensor:
    """Moves frequency 0 to the middle of each of the axes."""
    return _core._fftshift(x, axes)


def ifftshift(x: Tensor, axes: Axes = None) -> Tensor:
    """The inverse of fftshift."""
    return _core._ifftshift(x, axes)


def stft(
    x: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    *,
    window: Tensor | None = None,
    center: bool = True,
    pad_mode: Literal["reflect", "constant", "edge", "wrap"] = "reflect",
    normalized: bool = False,
) -> Tensor:
    """The short-time Fourier transform, as in PyTorch: from x[..., samples] to [..., frequencies, frames].

    hop_length is by default n_fft // 4. A real signal has n_fft // 2 + 1 frequencies, and a complex one all.
    """
    return _core._stft(x, n_fft, hop_length, window, center, pad_mode, normalized)


def istft(
    x: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    *,
    window: Tensor | None = None,
    center: bool = True,
    normalized: bool = False,
    length: int | Extent | None = None,
    return_complex: bool = False,
) -> Tensor:
    """The signal whose stft is nearest to x, by least squares. It is 0 where no window reaches."""
    return _core._istft(x, n_fft, hop_length, window, center, normalized, length, return_complex)


def fftconvolve(
    a: Tensor, b: Tensor, mode: Literal["full", "same", "valid"] = "full", axes: Axes = None
) -> Tensor:
    """The convolution of two tensors of one rank along the axes, as in SciPy. The other axes broadcast."""
    return _core._fftconvolve(a, b, mode, axes)
