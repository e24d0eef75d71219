// Filters a stream of stereo audio with an exported function. This program has no part of plait in it.
//
// usage: plait_audio_filter CUTOFF_HZ RATE_HZ < IN.f32 > OUT.f32
// It is a Butterworth low-pass of order 8. Both streams are raw floats, left and right in turn.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "audio_filter.h"

// The header gives the first two.
enum { kSections = 4, kChannels = 2, kBlockFrames = 4096 };

static void fail(const char* problem) {
  fprintf(stderr, "plait_audio_filter: %s\n", problem);
  exit(1);
}

static double read_frequency(const char* text) {
  char* end = NULL;
  const double hertz = strtod(text, &end);
  if (*end != '\0' || !isfinite(hertz) || hertz <= 0) fail("a frequency is a positive number");
  return hertz;
}

// Each section has one pair of the poles, by the bilinear transform.
static void design_low_pass(double cutoff, double rate, float coefficients[kSections][5]) {
  const double pi = acos(-1), k = tan(pi * cutoff / rate);
  for (int section = 0; section < kSections; ++section) {
    const double damping = 2 * sin(pi * (2 * section + 1) / (4 * kSections));
    const double scale = 1 / (1 + damping * k + k * k), gain = k * k * scale;
    const double all[5] = {gain, 2 * gain, gain, 2 * (k * k - 1) * scale, (1 - damping * k + k * k) * scale};
    for (int index = 0; index < 5; ++index) coefficients[section][index] = (float)all[index];
  }
}

int main(int argc, char** argv) {
  if (argc != 3) fail("usage: plait_audio_filter CUTOFF_HZ RATE_HZ < IN.f32 > OUT.f32");
  const double cutoff = read_frequency(argv[1]), rate = read_frequency(argv[2]);
  if (cutoff >= rate / 2) fail("the cutoff must be below half the rate");
  float coefficients[kSections][5];
  design_low_pass(cutoff, rate, coefficients);

  // A workspace for the longest block serves the shorter ones too.
  const size_t workspace_bytes = audio_filter_workspace_bytes(kBlockFrames);
  void* workspace = malloc(workspace_bytes);
  if (workspace == NULL && workspace_bytes > 0) fail("out of memory");

  static float in[kBlockFrames * kChannels], out[kBlockFrames * kChannels];
  float delays[2 * kSections * kChannels] = {0}, next_delays[2 * kSections * kChannels];
  const size_t frame_bytes = kChannels * sizeof(float);
  for (size_t bytes; (bytes = fread(in, 1, sizeof in, stdin)) > 0;) {
    if (bytes % frame_bytes != 0) fail("the input ends inside a frame");
    const int64_t frames = (int64_t)(bytes / frame_bytes);
    const int status = audio_filter(in, coefficients[0], delays, out, next_delays, frames, workspace, NULL);
    if (status == PLAIT_ERROR_TARGET) fail("the filter was exported for a newer CPU");
    if (status != PLAIT_OK) fail("the filter refused its arguments");
    memcpy(delays, next_delays, sizeof delays);
    if (fwrite(out, 1, bytes, stdout) != bytes) fail("cannot write the output");
  }
  if (ferror(stdin)) fail("cannot read the input");
  if (fflush(stdout) != 0) fail("cannot write the output");
  free(workspace);
  return 0;
}
