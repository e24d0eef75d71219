// A decoder-only transformer, and what all of them share.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "examples/models/networks/json.h"
#include "examples/models/networks/kv_cache.h"

namespace models {

class LanguageModel {
 public:
  virtual ~LanguageModel() = default;

  // The most tokens that the model can hold.
  int64_t context() const { return context_; }
  KvCache make_cache(int64_t capacity) const;

  // Adds the tokens, of which there is at least one, to the cache. Gives the next one's logits,
  // f32[vocabulary].
  Tensor next_logits(std::span<const int64_t> tokens, KvCache& cache) const;
  // Adds the tokens to the cache too. Gives minus the logarithm of the probability of each but the first.
  std::vector<float> losses(std::span<const int64_t> tokens, KvCache& cache) const;

 protected:
  LanguageModel(int64_t context, CacheShape cache_shape, Placement placement)
      : context_(context), cache_shape_(cache_shape), placement_(placement) {}
  const CacheShape& cache_shape() const { return cache_shape_; }
  pl::DType dtype() const { return placement_.dtype; }
  // x times the transposed weight, in the dtype of the activations.
  Tensor project(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias = pl::none) const;

 private:
  // The tokens follow those in the cache. Gives the last layer's output, [tokens, width].
  virtual Tensor forward(const Tensor& tokens, KvCache& cache) const = 0;
  // From one row of that, or from several.
  virtual Tensor logits_of(const Tensor& x) const = 0;

  Tensor on_device(std::span<const int64_t> tokens) const;

  int64_t context_;
  CacheShape cache_shape_;
  Placement placement_;
};

// A stored lm_head is the output layer even if config.json ties that to the embedding. Some checkpoints store
// a copy, which this drops, so that one matrix serves both.
void drop_copied_head(pl::NamedTensors& tensors, const std::string& embedding);
// Of a checkpoint that has been through that.
Weights output_layer(const Weights& all, const Weights& embedding, bool is_tied);

// Each takes config.json and the tensors as transformers names them.
std::unique_ptr<LanguageModel> make_gpt2(const Json& config, pl::NamedTensors tensors, Placement placement);
std::unique_ptr<LanguageModel> make_llama(const Json& config, pl::NamedTensors tensors, Placement placement);

// Throws unless one of those serves the config's model_type, so that this is known before fetching weights.
void check_language_model(const Json& config);
std::unique_ptr<LanguageModel> make_language_model(const Json& config, pl::NamedTensors tensors,
                                                   Placement placement = {});

}  // namespace models
