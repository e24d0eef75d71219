// Exports a cascade of biquad filters for stereo audio of any length. The build runs this, and links main.c
// against the result.
//
// usage: plait_export_audio_filter FOLDER
#include <exception>
#include <iostream>
#include <utility>

#include <plait/plait.h>

namespace {

using plait::Tensor, plait::Tensors;

constexpr int kSections = 4;
constexpr int kChannels = 2;

// Takes one frame through every section, each in transposed direct form II. A section's coefficients are b0,
// b1, b2, a1 and a2, and it has two delays for each channel.
std::pair<Tensors, Tensors> filter_frame(const Tensor& coefficients, Tensors delays, Tensor x) {
  for (int section = 0; section < kSections; ++section) {
    const Tensor c = coefficients[section];
    Tensor& first = delays[2 * section];
    Tensor& second = delays[2 * section + 1];
    const Tensor y = c[0] * x + first;
    first = c[1] * x - c[3] * y + second;
    second = c[2] * x - c[4] * y;
    x = y;
  }
  return {delays, {x}};
}

// The delays go in and come out, so a caller can filter a stream one block at a time.
Tensors audio_filter(const Tensors& inputs) {
  const Tensor &samples = inputs[0], &coefficients = inputs[1];
  Tensors delays;
  for (int delay = 0; delay < 2 * kSections; ++delay) delays.push_back(inputs[2][delay]);
  const auto [last_delays, filtered] = plait::scan(
      [&](const Tensors& state, const Tensors& frame) { return filter_frame(coefficients, state, frame[0]); },
      delays, {samples});
  return {filtered[0], plait::stack(last_delays)};
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: plait_export_audio_filter FOLDER\n";
    return 2;
  }
  try {
    const plait::Spec samples{.dtype = plait::f32, .shape = {"frames", kChannels}, .name = "samples"};
    const plait::Spec coefficients{.dtype = plait::f32, .shape = {kSections, 5}, .name = "coefficients"};
    const plait::Spec delays{.dtype = plait::f32, .shape = {2 * kSections, kChannels}, .name = "delays"};
    plait::trace(audio_filter, {samples, coefficients, delays})
        .export_to(argv[1], "audio_filter", {.shared_library = false});
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
