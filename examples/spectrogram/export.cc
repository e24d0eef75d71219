// Exports the log-mel spectrogram that speech models take, for 16 kHz audio of any length. The build runs
// this, and links main.c against the result.
//
// usage: plait_export_spectrogram FOLDER
#include <cmath>
#include <exception>
#include <iostream>
#include <numbers>

#include <plait/plait.h>

namespace {

namespace pl = plait;
using pl::Tensor;

constexpr double kRate = 16'000;
constexpr int64_t kFrameLength = 400;
constexpr int64_t kHop = 160;
constexpr int64_t kBands = 80;
constexpr double kDecades = 8;  // of power, below the loudest, that are told apart

Tensor hann_window() {
  return square(sin(pl::arange(kFrameLength, pl::f64) * (std::numbers::pi / kFrameLength)));
}

// [frequencies, bands]: triangles that reach from one neighbour's peak to the other's, evenly spaced in mels.
Tensor mel_filters() {
  const Tensor peaks =
      700 * expm1(pl::arange(kBands + 2, pl::f64) * (std::log1p(kRate / 2 / 700) / (kBands + 1)));
  const Tensor low = peaks.narrow(0, 0, kBands), middle = peaks.narrow(0, 1, kBands),
               high = peaks.narrow(0, 2, kBands);
  const Tensor hertz = pl::fft::rfftfreq(kFrameLength, 1 / kRate, pl::f64).unsqueeze(1);
  return relu(minimum((hertz - low) / (middle - low), (high - hertz) / (high - middle)));
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: plait_export_spectrogram FOLDER\n";
    return 2;
  }
  try {
    const Tensor window = hann_window().astype(pl::f32).eval(),
                 filters = mel_filters().astype(pl::f32).eval();
    // The padding, the window, the transform and the power are one kernel, so no complex spectrum is stored.
    const auto log_mel = [&](const Tensor& pcm) {
      const Tensor spectra = pl::fft::stft(pcm.astype(pl::f32) * (1.0 / 32768), kFrameLength,
                                           {.hop_length = kHop, .window = window})
                                 .t();
      const Tensor levels =
          log10(maximum(matmul(square(real(spectra)) + square(imag(spectra)), filters), 1e-10));
      return maximum(levels, levels.max() - kDecades);
    };
    pl::trace(log_mel, {{.dtype = pl::i16, .shape = {"samples"}, .name = "pcm"}})
        .export_to(argv[1], "spectrogram", {.shared_library = false});
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
