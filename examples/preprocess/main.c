// Prepares a picture for a network with an exported function. This program has no part of plait in it.
//
// usage: plait_preprocess PICTURE.ppm PLANES.f32
// The picture is a binary PPM with 8 bits a channel and no comments. The planes are raw floats.
#include <stdio.h>
#include <stdlib.h>

#include "preprocess.h"

static void fail(const char* subject, const char* problem) {
  fprintf(stderr, "plait_preprocess: %s: %s\n", subject, problem);
  exit(1);
}

static void* allocate(size_t bytes) {
  void* memory = malloc(bytes);
  if (memory == NULL && bytes > 0) fail("malloc", "out of memory");
  return memory;
}

static uint8_t* read_picture(const char* path, int* height, int* width) {
  FILE* file = fopen(path, "rb");
  if (file == NULL) fail(path, "cannot open it");
  int brightest = 0;
  if (fscanf(file, "P6 %6d %6d %6d", width, height, &brightest) != 3 || fgetc(file) == EOF || *width < 1 ||
      *height < 1 || brightest != 255)
    fail(path, "it is not a binary PPM with 8 bits a channel and no comments");
  const size_t bytes = (size_t)*height * *width * 3;
  uint8_t* pixels = allocate(bytes);
  if (fread(pixels, 1, bytes, file) != bytes) fail(path, "it is truncated");
  fclose(file);
  return pixels;
}

int main(int argc, char** argv) {
  if (argc != 3) fail("usage", "plait_preprocess PICTURE.ppm PLANES.f32");
  int height = 0, width = 0;
  uint8_t* image = read_picture(argv[1], &height, &width);

  // The header gives the output's shape.
  const int rows = height - 2 * (height / 8), columns = width - 2 * (width / 8);
  const size_t count = (size_t)3 * rows * columns;
  float* planes = allocate(count * sizeof(float));
  void* workspace = allocate(preprocess_workspace_bytes(height, width));
  const int status = preprocess(image, planes, height, width, workspace, NULL);
  if (status == PLAIT_ERROR_TARGET) fail("preprocess", "it was exported for a newer CPU");
  if (status != PLAIT_OK) fail("preprocess", "it refused its arguments");

  FILE* file = fopen(argv[2], "wb");
  if (file == NULL || fwrite(planes, sizeof(float), count, file) != count || fclose(file) != 0)
    fail(argv[2], "cannot write it");
  printf("u8[%d, %d, 3] -> f32[3, %d, %d]\n", height, width, rows, columns);
  free(workspace);
  free(planes);
  free(image);
  return 0;
}
