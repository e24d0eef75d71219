// How well a language model predicts a text.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "examples/models/networks/language_model.h"

namespace models {

struct Perplexity {
  int64_t tokens = 0;  // that were predicted
  double value = 0;
};

struct Perplexities {
  Perplexity all;  // of every token but the first of each window
  // Of the tokens that follow more than half a window. It is the figure that llama.cpp reports.
  Perplexity late;
};

// Cuts the tokens into windows, each of which the model sees alone, and drops what is left over. A shorter
// text is one window. A model that starts every text with a token needs it as `start`, in place of each
// window's first.
Perplexities measure_perplexity(const LanguageModel& model, std::span<const int64_t> tokens, int64_t window,
                                std::optional<int64_t> start);

}  // namespace models
