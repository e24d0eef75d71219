// BERT's tokenizer, for an uncased vocabulary.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
  char* text;
  int64_t id;
} Piece;

typedef struct {
  Piece* pieces;  // sorted by text
  size_t count;
  int64_t unknown, first, last;  // the ids of [UNK], [CLS] and [SEP]
} Vocabulary;

// The file has a piece on each line. Returns null, or what is wrong.
const char* read_vocabulary(const char* path, Vocabulary* vocabulary);

// Writes the first `limit` ids of the sentence, with [CLS] and [SEP] around them, and returns how many it
// would have in all. Returns 0 if the sentence is not UTF-8.
size_t tokenize(const Vocabulary* vocabulary, const char* sentence, int64_t* ids, size_t limit);
