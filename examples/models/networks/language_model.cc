#include "examples/models/networks/language_model.h"

#include <algorithm>
#include <iterator>
#include <stdexcept>

namespace models {
namespace {

// A long prompt goes through in pieces of this many tokens, which bounds the memory of its activations.
constexpr size_t kLongestPiece = 512;

}  // namespace

KvCache LanguageModel::make_cache(int64_t capacity) const {
  if (capacity > context_) {
    throw std::runtime_error(std::to_string(capacity) + " tokens are more than the model's context of " +
                             std::to_string(context_));
  }
  return {cache_shape_, capacity, placement_};
}

Tensor LanguageModel::next_logits(std::span<const int64_t> tokens, KvCache& cache) const {
  if (tokens.empty()) throw std::runtime_error("there is no token to continue from");
  if (std::ssize(tokens) > cache.capacity() - cache.length()) throw std::runtime_error("the cache is full");
  const auto logits_after = [this](const Tensor& ids, KvCache& seen) {
    return logits_of(forward(ids, seen)[-1]).astype(pl::f32);
  };
  Tensor logits;
  while (!tokens.empty()) {
    const std::span piece = tokens.first(std::min(tokens.size(), kLongestPiece));
    const Tensor ids = on_device(piece);
    // Recording one token's ops takes about as long as running them. A Function records them once.
    logits = piece.size() == 1 ? cache.step(ids, logits_after) : logits_after(ids, cache).eval();
    cache.advance(std::ssize(piece));
    tokens = tokens.subspan(piece.size());
  }
  return logits;
}

std::vector<float> LanguageModel::losses(std::span<const int64_t> tokens, KvCache& cache) const {
  if (std::ssize(tokens) > cache.capacity() - cache.length()) throw std::runtime_error("the cache is full");
  std::vector<float> all;
  while (!tokens.empty()) {
    const size_t count = std::min(tokens.size(), kLongestPiece),
                 predicted = std::min(count, tokens.size() - 1);
    const Tensor x = forward(on_device(tokens.first(count)), cache).narrow(0, 0, predicted);
    const Tensor piece = cross_entropy(logits_of(x).astype(pl::f32), on_device(tokens.subspan(1, predicted)),
                                       {.reduction = pl::LossReduction::none});
    std::ranges::copy(piece.to_vector<float>(), std::back_inserter(all));
    cache.advance(static_cast<int64_t>(count));
    tokens = tokens.subspan(count);
  }
  return all;
}

Tensor LanguageModel::project(const Tensor& x, const Tensor& weight,
                              const std::optional<Tensor>& bias) const {
  // One token waits for its weights to come from memory, and would gain nothing.
  const bool quantizes = placement_.quantizes_activations && x.ndim() > 1 && x.size(0) > 1;
  return linear(quantizes ? fake_quantize(x) : x, weight, bias).astype(dtype());
}

Tensor LanguageModel::on_device(std::span<const int64_t> tokens) const {
  return pl::tensor(tokens).to(placement_.device);
}

void drop_copied_head(pl::NamedTensors& tensors, const std::string& embedding) {
  const auto head = tensors.find("lm_head.weight"), original = tensors.find(embedding + ".weight");
  if (head == tensors.end() || original == tensors.end()) return;
  const Tensor &a = head->second, &b = original->second;
  if (!a.is_evaluated() || !b.is_evaluated()) return;  // Comparing quantized tensors would take long.
  if (a.dtype() == b.dtype() && a.shape() == b.shape() && all(a == b).item<bool>()) tensors.erase(head);
}

Weights output_layer(const Weights& all, const Weights& embedding, bool is_tied) {
  return is_tied && !all["lm_head"].exists() ? embedding : all["lm_head"];
}

void check_language_model(const Json& config) {
  const Json type = config["model_type"];
  type.require(type.text() == "gpt2" || type.text() == "llama" || type.text() == "qwen2" ||
               type.text() == "qwen3");
  // An auto_map names code of the model's own.
  for (const char* key : {"quantization_config", "auto_map"}) config[key].require(config[key].is_null());
  config["is_causal"].require(config["is_causal"].flag_or(true));
  if (config["architectures"].is_null()) return;
  // One such as GPT2ForSequenceClassification has the same body, but was not trained to give text.
  for (const Json& name : config["architectures"].elements())
    name.require(name.text().ends_with("ForCausalLM") || name.text().find("For") == std::string::npos);
}

std::unique_ptr<LanguageModel> make_language_model(const Json& config, pl::NamedTensors tensors,
                                                   Placement placement) {
  check_language_model(config);
  const auto make = config["model_type"].text() == "gpt2" ? make_gpt2 : make_llama;
  return make(config, std::move(tensors), placement);
}

}  // namespace models
