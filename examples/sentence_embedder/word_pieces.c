#include "word_pieces.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

// A longer word is unknown. It counts letters.
enum { kLongestWord = 100 };

static int by_text(const void* a, const void* b) {
  return strcmp(((const Piece*)a)->text, ((const Piece*)b)->text);
}

static int64_t id_of(const Vocabulary* vocabulary, char* text) {
  const Piece* found =
      bsearch(&(Piece){text, 0}, vocabulary->pieces, vocabulary->count, sizeof(Piece), by_text);
  return found == NULL ? -1 : found->id;
}

const char* read_vocabulary(const char* path, Vocabulary* vocabulary) {
  FILE* file = fopen(path, "r");
  if (file == NULL) return strerror(errno);
  *vocabulary = (Vocabulary){0};
  char* line = NULL;
  for (size_t room = 0; getline(&line, &room, file) >= 0; line = NULL, room = 0) {
    vocabulary->pieces = reallocarray(vocabulary->pieces, vocabulary->count + 1, sizeof(Piece));
    if (vocabulary->pieces == NULL) return strerror(errno);
    line[strcspn(line, "\r\n")] = '\0';
    vocabulary->pieces[vocabulary->count] = (Piece){line, (int64_t)vocabulary->count};
    ++vocabulary->count;
  }
  free(line);
  fclose(file);
  if (vocabulary->count == 0) return "it is empty";
  qsort(vocabulary->pieces, vocabulary->count, sizeof(Piece), by_text);
  vocabulary->unknown = id_of(vocabulary, "[UNK]");
  vocabulary->first = id_of(vocabulary, "[CLS]");
  vocabulary->last = id_of(vocabulary, "[SEP]");
  const bool has_all = vocabulary->unknown >= 0 && vocabulary->first >= 0 && vocabulary->last >= 0;
  return has_all ? NULL : "it lacks [UNK], [CLS] or [SEP], and so is not BERT's";
}

typedef struct {
  const Vocabulary* vocabulary;
  int64_t* ids;
  size_t limit, count;
  int32_t word[kLongestWord];
  size_t letters;  // of the word so far, even beyond those that it has room for
} Tokens;

static void add(Tokens* tokens, int64_t id) {
  if (tokens->count < tokens->limit) tokens->ids[tokens->count] = id;
  ++tokens->count;
}

// A piece inside a word starts with ##.
static int64_t id_of_letters(const Tokens* tokens, size_t first, size_t end) {
  char text[4 * kLongestWord + 3] = "##";
  size_t length = first == 0 ? 0 : 2;
  for (size_t k = first; k < end; ++k)
    length += utf8proc_encode_char(tokens->word[k], (uint8_t*)text + length);
  text[length] = '\0';
  return id_of(tokens->vocabulary, text);
}

// Takes the longest piece that fits, again and again. If none does, the whole word is unknown.
static void end_word(Tokens* tokens) {
  const size_t earlier = tokens->count;
  for (size_t first = 0, end = 0; first < tokens->letters; first = end) {
    int64_t id = -1;
    for (end = tokens->letters; end <= kLongestWord && end > first; --end) {
      if ((id = id_of_letters(tokens, first, end)) >= 0) break;
    }
    if (id < 0) tokens->count = earlier;
    add(tokens, id < 0 ? tokens->vocabulary->unknown : id);
    if (id < 0) break;
  }
  tokens->letters = 0;
}

static bool is_ideograph(int32_t c) {
  return (c >= 0x3400 && c <= 0x4dbf) || (c >= 0x4e00 && c <= 0x9fff) || (c >= 0xf900 && c <= 0xfaff) ||
         (c >= 0x20000 && c <= 0x2ceaf) || (c >= 0x2f800 && c <= 0x2fa1f);
}

// Accents and control characters vanish. Each punctuation mark and each ideograph is a word.
static void take(Tokens* tokens, int32_t c) {
  const char* category = utf8proc_category_string(c);
  if (category[0] == 'Z' || c == '\t' || c == '\r') {
    end_word(tokens);
    return;
  }
  if (category[0] == 'C' || c == 0xfffd || strcmp(category, "Mn") == 0) return;
  const bool stands_alone = category[0] == 'P' || (c < 128 && ispunct(c)) || is_ideograph(c);
  if (stands_alone) end_word(tokens);
  if (tokens->letters < kLongestWord) tokens->word[tokens->letters] = utf8proc_tolower(c);
  ++tokens->letters;
  if (stands_alone) end_word(tokens);
}

size_t tokenize(const Vocabulary* vocabulary, const char* sentence, int64_t* ids, size_t limit) {
  uint8_t* text = utf8proc_NFD((const uint8_t*)sentence);
  if (text == NULL) return 0;
  Tokens tokens = {.vocabulary = vocabulary, .ids = ids, .limit = limit};
  add(&tokens, vocabulary->first);
  int32_t c = 0;
  for (const uint8_t* next = text; *next != 0; take(&tokens, c)) next += utf8proc_iterate(next, -1, &c);
  end_word(&tokens);
  add(&tokens, vocabulary->last);
  free(text);
  return tokens.count;
}
