// Audio.
#include "bench/programs/source.h"

namespace plait::bench {
namespace {

// The spectrogram that Whisper takes, of 30 s at 16 kHz: frames of 25 ms, 10 ms apart.
Tensors log_mel(const Tensors& in, Loops /*loops*/) {
  constexpr int64_t kFrame = 400, kHop = 160;
  const Tensor &samples = in[0], &window = in[1], &filters = in[2];
  const Tensor signal = pad(samples.astype(f32) / 32768, kFrame / 2, PadMode::reflect);
  const Tensor spectra = fft::rfft(signal.unfold(0, kFrame, kHop) * window);
  const Tensor power = square(real(spectra)) + square(imag(spectra));
  const Tensor levels = log10(maximum(matmul(power, filters), 1e-10));
  return {maximum(levels, max(levels) - 8)};
}

// A recursive filter of the second order, in transposed direct form II, on samples[time, channel].
Tensors biquad(const Tensors& in, Loops /*loops*/) {
  constexpr double kB0 = 0.2, kB1 = 0.4, kB2 = 0.2, kA1 = -0.37, kA2 = 0.2;
  const Tensor& samples = in[0];
  const auto step = [&](const Tensor& time, Tensors state) -> Tensors {
    const Tensor input = samples[time];
    const Tensor output = kB0 * input + state[1];
    state[0].set(time, output);
    return {state[0], kB1 * input - kA1 * output + state[2], kB2 * input - kA2 * output};
  };
  const Tensor silence = zeros_like(samples[0]);
  return {fori_loop(0, samples.size(0), step, Tensors{zeros_like(samples), silence, silence})[0]};
}

}  // namespace

std::vector<Source> signal_sources() {
  return {
      {"log_mel", log_mel, {{{480'000}, i16}, {{400}}, {{201, 80}}}},
      {"biquad", biquad, {{{4800, 8}}}, /*has_tiny_steps=*/true},
  };
}

}  // namespace plait::bench
