#include "examples/models/networks/perplexity.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace models {
namespace {

Perplexity perplexity_of(const Tensor& losses) {
  return {losses.numel(), std::exp(losses.astype(pl::f64).mean().item<double>())};
}

}  // namespace

Perplexities measure_perplexity(const LanguageModel& model, std::span<const int64_t> tokens, int64_t window,
                                std::optional<int64_t> start) {
  window = std::min(window, std::ssize(tokens));
  if (window < 3) throw std::runtime_error("a perplexity takes a text and a window of at least 3 tokens");
  KvCache cache = model.make_cache(window);
  std::vector<float> losses;
  for (; std::ssize(tokens) >= window; tokens = tokens.subspan(window)) {
    std::vector<int64_t> seen(tokens.begin(), tokens.begin() + window);
    seen.front() = start.value_or(seen.front());
    cache.clear();
    const std::vector<float> more = model.losses(seen, cache);
    losses.insert(losses.end(), more.begin(), more.end());
  }
  const Tensor by_window = pl::tensor(losses).reshape({-1, window - 1});
  return {perplexity_of(by_window), perplexity_of(by_window.slice(1, window / 2, pl::none))};
}

}  // namespace models
