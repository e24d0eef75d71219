// GPT-2: learned positions, layer norms, and a GELU between two dense layers.
#include "examples/models/networks/language_model.h"

namespace models {
namespace {

class Gpt2 : public LanguageModel {
 public:
  Gpt2(const Json& config, const Weights& all, Placement placement)
      : LanguageModel(config["n_positions"].count(),
                      {.layers = config["n_layer"].count(),
                       .heads = config["n_head"].count(),
                       .depth = config["n_embd"].count() / config["n_head"].count()},
                      placement),
        body_(all["transformer"].exists() ? all["transformer"] : all),
        head_(output_layer(all, body_["wte"], config["tie_word_embeddings"].flag_or(true))),
        epsilon_(config["layer_norm_epsilon"].number_or(1e-5)) {}

 private:
  Tensor forward(const Tensor& tokens, KvCache& cache) const override {
    const int64_t count = tokens.size(0);
    const Tensor positions = body_["wpe"].weight().narrow(0, cache.position(), count);
    Tensor x = take(body_["wte"].weight(), tokens).astype(dtype()) + positions;
    for (int64_t layer = 0; layer < cache_shape().layers; ++layer) {
      const Weights block = body_["h"][layer];
      const Tensor qkv = dense(norm(x, block["ln_1"]), block["attn.c_attn"]);
      const pl::Tensors heads = unstack(qkv.reshape({count, 3, cache_shape().heads, -1}), 1);
      x = x + dense(cache.attend(layer, heads[0], heads[1], heads[2]), block["attn.c_proj"]);
      x = x + dense(gelu_tanh(dense(norm(x, block["ln_2"]), block["mlp.c_fc"])), block["mlp.c_proj"]);
      x.eval();  // Not needed, but then all the layers share one plan and its kernels.
    }
    return x;
  }

  Tensor logits_of(const Tensor& x) const override { return project(norm(x, body_["ln_f"]), head_.weight()); }

  Tensor norm(const Tensor& x, const Weights& module) const {
    return layer_norm(x, module.weight(), module.get("bias"), epsilon_);
  }

  // GPT-2 stores its matrices as [in, out].
  Tensor dense(const Tensor& x, const Weights& module) const {
    return project(x, module.weight().t(), module.get("bias"));
  }

  Weights body_, head_;
  double epsilon_;
};

}  // namespace

std::unique_ptr<LanguageModel> make_gpt2(const Json& config, pl::NamedTensors tensors, Placement placement) {
  config["activation_function"].require(config["activation_function"].text_or("gelu_new") == "gelu_new");
  config["scale_attn_weights"].require(config["scale_attn_weights"].flag_or(true));
  config["scale_attn_by_inverse_layer_idx"].require(
      !config["scale_attn_by_inverse_layer_idx"].flag_or(false));
  // Old checkpoints carry each layer's causal mask.
  std::erase_if(tensors, [](const auto& named) { return named.first.ends_with(".attn.bias"); });
  if (config["tie_word_embeddings"].flag_or(true))
    drop_copied_head(tensors, tensors.contains("wte.weight") ? "wte" : "transformer.wte");
  return std::make_unique<Gpt2>(config, Weights(std::move(tensors), placement), placement);
}

}  // namespace models
