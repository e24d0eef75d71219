// Fourier transforms of any length, in the namespace plait::fft. Their kernels are generated, so the
// elementwise ops before and after a transform fuse into it. The length of a transform must be a number:
// inside trace, an axis with a named extent needs `n` or `s`.
#pragma once

#include <cstdint>
#include <optional>

#include <plait/tensor.h>

#pragma GCC visibility push(default)
namespace plait::fft {

// Which direction divides by the length. With ortho, both divide by its square root.
enum class Norm : uint8_t { backward, ortho, forward };

// Along one axis, which is first cut or padded with zeros to the length n. The result is c128 for f64 and
// c128, and c64 for the other floats. Integers count as the default float.
[[nodiscard]] Tensor fft(Arg x, std::optional<Extent> n = none, Axis axis = -1, Norm norm = {});
[[nodiscard]] Tensor ifft(Arg x, std::optional<Extent> n = none, Axis axis = -1, Norm norm = {});

// Of a real signal: the n / 2 + 1 frequencies that are not negative. The inverse gives n real numbers, by
// default 2 * (m - 1) for m frequencies.
[[nodiscard]] Tensor rfft(Arg x, std::optional<Extent> n = none, Axis axis = -1, Norm norm = {});
[[nodiscard]] Tensor irfft(Arg x, std::optional<Extent> n = none, Axis axis = -1, Norm norm = {});

// The real spectrum of a signal with Hermitian symmetry, from its first half, and the inverse.
[[nodiscard]] Tensor hfft(Arg x, std::optional<Extent> n = none, Axis axis = -1, Norm norm = {});
[[nodiscard]] Tensor ihfft(Arg x, std::optional<Extent> n = none, Axis axis = -1, Norm norm = {});

// Along several axes, with the lengths s. An empty s, or a length of -1, keeps the extent. With no axes they
// are the last ones, as many as s has lengths, or else all. A real transform halves the last that is listed.
[[nodiscard]] Tensor fftn(Arg x, const Shape& s = {}, const Axes& axes = {}, Norm norm = {});
[[nodiscard]] Tensor ifftn(Arg x, const Shape& s = {}, const Axes& axes = {}, Norm norm = {});
[[nodiscard]] Tensor rfftn(Arg x, const Shape& s = {}, const Axes& axes = {}, Norm norm = {});
[[nodiscard]] Tensor irfftn(Arg x, const Shape& s = {}, const Axes& axes = {}, Norm norm = {});

// The same, but by default along the last two axes.
[[nodiscard]] Tensor fft2(Arg x, const Shape& s = {}, const Axes& axes = {-2, -1}, Norm norm = {});
[[nodiscard]] Tensor ifft2(Arg x, const Shape& s = {}, const Axes& axes = {-2, -1}, Norm norm = {});
[[nodiscard]] Tensor rfft2(Arg x, const Shape& s = {}, const Axes& axes = {-2, -1}, Norm norm = {});
[[nodiscard]] Tensor irfft2(Arg x, const Shape& s = {}, const Axes& axes = {-2, -1}, Norm norm = {});

// The frequency of each result of fft or rfft, in cycles per unit, for n samples that are d units apart.
[[nodiscard]] Tensor fftfreq(Extent n, double d = 1, std::optional<DType> dtype = none, Device device = cpu,
                             Caller = Caller::current());
[[nodiscard]] Tensor rfftfreq(Extent n, double d = 1, std::optional<DType> dtype = none, Device device = cpu,
                              Caller = Caller::current());

// Moves frequency 0 to the middle of each axis, or back. With no axes, of all of them.
[[nodiscard]] Tensor fftshift(Arg x, const Axes& axes = {});
[[nodiscard]] Tensor ifftshift(Arg x, const Axes& axes = {});

// What a centred first or last frame sees beyond the signal.
enum class FramePadding : uint8_t { reflect, constant, edge, wrap };

struct StftOptions {
  std::optional<int64_t> hop_length = none;  // from one frame to the next; by default n_fft / 4
  std::optional<Tensor> window = none;       // a real vector. One shorter than n_fft is centred among zeros
  bool center = true;                        // frame t has its middle at t * hop_length, and not its start
  FramePadding pad_mode = FramePadding::reflect;
  bool normalized = false;  // divides by sqrt(n_fft)
};

// The short-time Fourier transform, as in PyTorch: from x[..., samples] to [..., frequencies, frames]. A real
// signal has n_fft / 2 + 1 frequencies, and a complex one n_fft. The number of samples may be named.
[[nodiscard]] Tensor stft(Arg x, int64_t n_fft, const StftOptions& options = {});

struct IstftOptions {
  std::optional<int64_t> hop_length = none;
  std::optional<Tensor> window = none;
  bool center = true;
  bool normalized = false;
  std::optional<Extent> length = none;  // the signal is cut or padded with zeros to this
  bool return_complex = false;          // the spectra have all n_fft frequencies, and the signal is complex
};

// The signal whose stft is nearest to x, by least squares. It is 0 where no window reaches.
[[nodiscard]] Tensor istft(Arg x, int64_t n_fft, const IstftOptions& options = {});

// All of a convolution, its middle with the shape of the first operand, or the part that needs no padding.
enum class ConvolutionMode : uint8_t { full, same, valid };

// The convolution of two tensors of one rank, as in SciPy: along the axes, or with none along all. The other
// axes broadcast. If only one axis is convolved, one operand may have a named extent there.
[[nodiscard]] Tensor fftconvolve(Arg a, const Tensor& b, ConvolutionMode mode = {}, const Axes& axes = {});

}  // namespace plait::fft
#pragma GCC visibility pop
