// Reads a sentence from each line, and prints its embedding: the mean of the model's states for its tokens,
// scaled to a length of 1. The model is in libembedder.a, which `build` exports from an ONNX file.
#include <err.h>
#include <libgen.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "embedder.h"
#include "word_pieces.h"

// `build` takes the width of a state from the exported header.
enum { kBatch = 16, kMostTokens = 512, kWidth = EMBEDDER_WIDTH };

typedef struct {
  int64_t ids[kBatch][kMostTokens];
  size_t lengths[kBatch];
  size_t count;
} Batch;

static void* allocate(size_t count, size_t size) {
  void* memory = calloc(count, size);
  if (memory == NULL) err(1, "cannot allocate memory");
  return memory;
}

static const char* beside_this_program(const char* name) {
  static char path[2 * PATH_MAX];
  char own[PATH_MAX];
  if (realpath("/proc/self/exe", own) == NULL) err(1, "cannot find this program's folder");
  snprintf(path, sizeof path, "%s/%s", dirname(own), name);
  return path;
}

static void print_embedding(const float* states, size_t tokens) {
  double sums[kWidth] = {0}, squares = 0;
  for (size_t k = 0; k < tokens * kWidth; ++k) sums[k % kWidth] += states[k];
  for (int k = 0; k < kWidth; ++k) squares += sums[k] * sums[k];
  for (int k = 0; k < kWidth; ++k) printf("%.6f%c", sums[k] / sqrt(squares), k + 1 < kWidth ? ' ' : '\n');
}

// The sentences are padded to the longest among them.
static void embed(Batch* batch) {
  size_t length = 0;
  for (size_t row = 0; row < batch->count; ++row)
    length = batch->lengths[row] > length ? batch->lengths[row] : length;
  const size_t tokens = batch->count * length;
  int64_t* ids = allocate(3 * tokens, sizeof(int64_t));
  int64_t* mask = ids + tokens;
  const int64_t* segments = mask + tokens;
  for (size_t row = 0; row < batch->count; ++row) {
    memcpy(ids + row * length, batch->ids[row], batch->lengths[row] * sizeof(int64_t));
    for (size_t k = 0; k < batch->lengths[row]; ++k) mask[row * length + k] = 1;
  }
  float* states = allocate(tokens * kWidth, sizeof(float));
  void* workspace = allocate(embedder_workspace_bytes(batch->count, length), 1);
  const int status = embedder(ids, mask, segments, states, batch->count, length, workspace, NULL);
  if (status != PLAIT_OK) errx(1, "the model failed with error %d: see embedder.h", status);
  for (size_t row = 0; row < batch->count; ++row)
    print_embedding(states + row * length * kWidth, batch->lengths[row]);
  free(workspace);
  free(states);
  free(ids);
  batch->count = 0;
}

int main(int count, char** words) {
  if (count > 1) errx(2, "usage: %s < SENTENCES. It prints a line of numbers for each line.", words[0]);
  Vocabulary vocabulary;
  const char* path = beside_this_program("vocab.txt");
  const char* problem = read_vocabulary(path, &vocabulary);
  if (problem != NULL) errx(1, "%s: %s", path, problem);
  path = beside_this_program("embedder.weights.safetensors");
  const int status = embedder_open_weights(path, PLAIT_CHECK_QUICK);
  if (status != PLAIT_OK) errx(1, "%s: error %d: see embedder.h", path, status);

  static Batch batch;
  char* line = NULL;
  ssize_t bytes = 0;
  for (size_t room = 0, number = 1; (bytes = getline(&line, &room, stdin)) >= 0; ++number) {
    const size_t length =
        strlen(line) == (size_t)bytes ? tokenize(&vocabulary, line, batch.ids[batch.count], kMostTokens) : 0;
    if (length == 0) errx(1, "line %zu is not UTF-8 text", number);
    if (length > kMostTokens)
      errx(1, "line %zu has %zu tokens, and the limit is %d", number, length, kMostTokens);
    batch.lengths[batch.count++] = length;
    if (batch.count == kBatch) embed(&batch);
  }
  if (batch.count > 0) embed(&batch);
  if (ferror(stdin) || fflush(stdout) != 0) err(1, "cannot read or write");
}
