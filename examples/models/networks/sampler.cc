#include "examples/models/networks/sampler.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace models {

void check_sampling(const SamplingOptions& options) {
  if (!(options.temperature >= 0)) throw std::runtime_error("the temperature must be 0 or more");
  if (options.top_k < 0) throw std::runtime_error("top-k must be 0 or more");
  if (!(options.top_p > 0 && options.top_p <= 1))
    throw std::runtime_error("top-p must be above 0, and at most 1");
  if (!(options.repetition_penalty > 0 && std::isfinite(options.repetition_penalty)))
    throw std::runtime_error("the repetition penalty must be above 0");
}

Sampler::Sampler(const SamplingOptions& options, pl::Device device)
    : options_(options), key_(pl::random_key(options.seed, device)) {
  check_sampling(options);
}

int64_t Sampler::choose(const Tensor& logits, std::span<const int64_t> earlier) {
  return pick(options_.repetition_penalty == 1 ? logits : penalize(logits, earlier));
}

Tensor Sampler::penalize(const Tensor& logits, std::span<const int64_t> earlier) const {
  std::vector<float> factors(logits.size(0), 1);
  for (const int64_t token : earlier) factors.at(token) = static_cast<float>(options_.repetition_penalty);
  const Tensor factor = pl::from_vector(std::move(factors), {logits.size(0)}).to(logits.device());
  return where(logits < 0, logits * factor, logits / factor);
}

int64_t Sampler::pick(const Tensor& logits) {
  if (static_cast<float>(options_.temperature) == 0) return logits.argmax().item<int64_t>();
  // Less their maximum, so that a small temperature cannot overflow them.
  const Tensor scores = (logits - logits.max()) / options_.temperature;
  if (options_.top_k == 0 && options_.top_p == 1) return draw(softmax(scores));

  const int64_t vocabulary = logits.size(0);
  const auto [best, tokens] =
      topk(scores, options_.top_k == 0 ? vocabulary : std::min(options_.top_k, vocabulary));
  eval(best, tokens);
  const Tensor p = softmax(best);
  const Tensor before = cumsum(p, 0) - p;  // 0 for the first, which is always kept
  return tokens[draw(where((before < options_.top_p) | (before == 0), p, 0))].item<int64_t>();
}

int64_t Sampler::draw(const Tensor& weights) {
  const Tensor keys = split_key(key_).eval();
  key_ = keys[0];
  return multinomial(keys[1], weights, 1).item<int64_t>();
}

}  // namespace models
