// Llama and its kin, such as SmolLM2 and Qwen: rotary positions, RMS norms, grouped heads and a gated MLP.
#include "examples/models/networks/language_model.h"

namespace models {
namespace {

CacheShape cache_shape_of(const Json& config) {
  const int64_t heads = config["num_attention_heads"].count();
  const int64_t usual_depth =
      config["model_type"].text() == "qwen3" ? 128 : config["hidden_size"].count() / heads;
  return {.layers = config["num_hidden_layers"].count(),
          .heads = config["num_key_value_heads"].count_or(heads),
          .depth = config["head_dim"].count_or(usual_depth)};
}

// The angle by which a position turns each pair of a head's elements.
Tensor frequencies_of(const Json& config, const Weights& body, int64_t depth, pl::Device device) {
  const Json rope = config["rope_parameters"];  // its place since transformers 5
  for (const Json& type : {rope["rope_type"], rope["type"]})
    type.require(type.text_or("default") == "default");
  for (const Json& share : {rope["partial_rotary_factor"], config["partial_rotary_factor"]})
    share.require(share.number_or(1) == 1);
  config["rope_scaling"].require(config["rope_scaling"].is_null());
  const double base = rope["rope_theta"].number_or(config["rope_theta"].number_or(10000));
  const Tensor plain = 1 / pow(base, pl::arange(0, depth, 2, pl::f32, device) / depth);
  const Weights divisors = body["rotary_divisors"];  // how a GGUF file has Llama 3.1's scaling
  return (divisors.exists() ? plain / divisors.weight() : plain).eval();
}

class Llama : public LanguageModel {
 public:
  Llama(const Json& config, const Weights& all, Placement placement)
      : LanguageModel(config["max_position_embeddings"].count(), cache_shape_of(config), placement),
        body_(all["model"]),
        head_(output_layer(all, body_["embed_tokens"], config["tie_word_embeddings"].flag_or(false))),
        frequencies_(frequencies_of(config, body_, cache_shape().depth, placement.device)),
        epsilon_(config["rms_norm_eps"].number_or(1e-6)),
        rotates_adjacent_pairs_(config["rotates_adjacent_pairs"].flag_or(false)) {}

 private:
  Tensor forward(const Tensor& tokens, KvCache& cache) const override {
    const int64_t count = tokens.size(0);
    const Tensor positions = pl::arange(count, pl::f32, tokens.device()) + cache.position();
    const Tensor angles = positions.reshape({count, 1, 1}) * frequencies_;
    const Tensor cosine = cos(angles).astype(dtype()), sine = sin(angles).astype(dtype());
    eval(cosine, sine);  // once, and not in every layer's kernels
    const auto rotate = [&](const Tensor& heads) {
      const pl::Tensors half = rotates_adjacent_pairs_
                                   ? unstack(heads.reshape({count, heads.size(1), -1, 2}), -1)
                                   : split(heads, 2, -1);
      return pl::concat({half[0] * cosine - half[1] * sine, half[1] * cosine + half[0] * sine}, -1);
    };

    Tensor x = take(body_["embed_tokens"].weight(), tokens).astype(dtype());
    for (int64_t layer = 0; layer < cache_shape().layers; ++layer) {
      const Weights block = body_["layers"][layer], mixer = block["self_attn"], mlp = block["mlp"];
      Tensor h = norm(x, block["input_layernorm"]);
      const Tensor q = rotate(heads(h, mixer, "q")), k = rotate(heads(h, mixer, "k"));
      x = x + dense(cache.attend(layer, q, k, heads(h, mixer, "v")), mixer["o_proj"]);
      h = norm(x, block["post_attention_layernorm"]);
      x = x + dense(silu(dense(h, mlp["gate_proj"])) * dense(h, mlp["up_proj"]), mlp["down_proj"]);
      x.eval();  // Not needed, but then all the layers share one plan and its kernels.
    }
    return x;
  }

  Tensor logits_of(const Tensor& x) const override { return dense(norm(x, body_["norm"]), head_); }

  // [tokens, heads, depth]. Qwen3 normalizes each head of the queries and the keys.
  Tensor heads(const Tensor& x, const Weights& mixer, const std::string& name) const {
    const Tensor y = dense(x, mixer[name + "_proj"]).reshape({x.size(0), -1, cache_shape().depth});
    return mixer[name + "_norm"].exists() ? norm(y, mixer[name + "_norm"]) : y;
  }

  Tensor norm(const Tensor& x, const Weights& module) const { return rms_norm(x, module.weight(), epsilon_); }
  Tensor dense(const Tensor& x, const Weights& module) const {
    return project(x, module.weight(), module.bias());
  }

  Weights body_, head_;
  Tensor frequencies_;
  double epsilon_;
  bool rotates_adjacent_pairs_;  // or else each element of a head's first half with one of its second
};

}  // namespace

std::unique_ptr<LanguageModel> make_llama(const Json& config, pl::NamedTensors tensors, Placement placement) {
  config["hidden_act"].require(config["hidden_act"].text_or("silu") == "silu");
  config["use_sliding_window"].require(!config["use_sliding_window"].flag_or(false));
  config["rope_interleaved"].require(!config["rope_interleaved"].flag_or(false));
  if (const Json types = config["layer_types"]; !types.is_null()) {
    for (const Json& type : types.elements()) type.require(type.text() == "full_attention");
  }
  if (config["tie_word_embeddings"].flag_or(false)) drop_copied_head(tensors, "model.embed_tokens");
  return std::make_unique<Llama>(config, Weights(std::move(tensors), placement), placement);
}

}  // namespace models
