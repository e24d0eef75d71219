// Choosing the next token from its logits.
#pragma once

#include <cstdint>
#include <span>

#include "examples/models/networks/weights.h"

namespace models {

struct SamplingOptions {
  double temperature = 0;  // 0 takes the likeliest token
  int64_t top_k = 0;       // keeps the likeliest so many, or all for 0
  double top_p = 1;        // of those, keeps the fewest whose probabilities reach this
  uint64_t seed = 0;
  double repetition_penalty =
      1;  // divides the logit of a token that has appeared, or multiplies a negative one
};

// Throws for a value out of range.
void check_sampling(const SamplingOptions& options);

class Sampler {
 public:
  explicit Sampler(const SamplingOptions& options, pl::Device device = pl::cpu);
  // `earlier` is the text so far, with its prompt.
  int64_t choose(const Tensor& logits, std::span<const int64_t> earlier = {});

 private:
  Tensor penalize(const Tensor& logits, std::span<const int64_t> earlier) const;
  int64_t pick(const Tensor& logits);
  int64_t draw(const Tensor& weights);

  SamplingOptions options_;
  Tensor key_;
};

}  // namespace models
