// Computes a log-mel spectrogram with an exported function. This program has no part of plait in it, and no
// FFT library.
//
// usage: plait_spectrogram [--image] < IN.s16 > OUT
// The input is raw 16-bit samples at 16 kHz. The output is raw floats, 80 for each 10 ms, or else a PGM
// image.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "spectrogram.h"

// The header gives the first two, in the shape of the result.
enum { kHop = 160, kBands = 80, kDecades = 8 };

static void fail(const char* problem) {
  fprintf(stderr, "plait_spectrogram: %s\n", problem);
  exit(1);
}

static void* resized(void* memory, size_t bytes) {
  memory = realloc(memory, bytes > 0 ? bytes : 1);
  if (memory == NULL) fail("out of memory");
  return memory;
}

static int16_t* read_samples(int64_t* count) {
  char* all = NULL;
  size_t bytes = 0;
  for (size_t room = 1 << 16; !feof(stdin); room *= 2) {
    all = resized(all, room);
    bytes += fread(all + bytes, 1, room - bytes, stdin);
    if (ferror(stdin)) fail("cannot read the input");
  }
  if (bytes == 0) fail("the input is empty");
  if (bytes % sizeof(int16_t) != 0) fail("the input ends inside a sample");
  *count = (int64_t)(bytes / sizeof(int16_t));
  return (int16_t*)all;
}

// Time runs to the right and pitch upwards. The loudest is white.
static void write_image(const float* levels, size_t frames) {
  float loudest = levels[0];
  for (size_t index = 0; index < frames * kBands; ++index) {
    if (levels[index] > loudest) loudest = levels[index];
  }
  printf("P5\n%zu %d\n255\n", frames, kBands);
  for (int band = kBands - 1; band >= 0; --band) {
    for (size_t frame = 0; frame < frames; ++frame)
      putchar((int)(255.5F - 255 * (loudest - levels[frame * kBands + band]) / kDecades));
  }
}

int main(int argc, char** argv) {
  const int draws = argc == 2 && strcmp(argv[1], "--image") == 0;
  if (argc != 1 && !draws) fail("usage: plait_spectrogram [--image] < IN.s16 > OUT");
  int64_t samples = 0;
  int16_t* pcm = read_samples(&samples);
  const size_t frames = (size_t)(samples / kHop + 1);
  float* levels = resized(NULL, frames * kBands * sizeof(float));
  void* workspace = resized(NULL, spectrogram_workspace_bytes(samples));

  const int status = spectrogram(pcm, levels, samples, workspace, NULL);
  if (status == PLAIT_ERROR_TARGET) fail("the function was exported for a newer CPU");
  if (status != PLAIT_OK) fail("the function refused its arguments");
  if (draws) {
    write_image(levels, frames);
  } else {
    fwrite(levels, kBands * sizeof(float), frames, stdout);
  }
  if (fflush(stdout) != 0 || ferror(stdout)) fail("cannot write the output");
  free(workspace);
  free(levels);
  free(pcm);
  return 0;
}
