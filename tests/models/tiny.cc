#include "tests/models/tiny.h"

#include <bit>
#include <cmath>
#include <functional>
#include <numeric>
#include <random>

namespace models {
namespace {

constexpr int64_t kHidden = 48;

Checkpoint tiny_rotary(const std::string& settings, int64_t depth, bool is_qwen3) {
  pl::NamedTensors tensors;
  const auto matrix = [&](const std::string& name, int64_t out, int64_t in, bool has_bias = false) {
    tensors[name + ".weight"] = normal({out, in}, 0, 1 / std::sqrt(in), pl::bf16);
    if (has_bias) tensors[name + ".bias"] = normal({out}, 0, 0.3, pl::bf16);
  };
  const auto norm = [&](const std::string& name, int64_t size) {
    tensors[name + ".weight"] = normal({size}, 1, 0.2, pl::bf16);
  };
  matrix("model.embed_tokens", kVocabulary, kWidth);
  matrix("lm_head", kVocabulary, kWidth);
  if (is_qwen3) tensors["lm_head.weight"] = tensors["model.embed_tokens.weight"];
  norm("model.norm", kWidth);
  for (int64_t layer = 0; layer < kLayers; ++layer) {
    const std::string block = "model.layers." + std::to_string(layer) + ".";
    norm(block + "input_layernorm", kWidth);
    norm(block + "post_attention_layernorm", kWidth);
    matrix(block + "self_attn.q_proj", kHeads * depth, kWidth, !is_qwen3);
    matrix(block + "self_attn.k_proj", kKeyHeads * depth, kWidth, !is_qwen3);
    matrix(block + "self_attn.v_proj", kKeyHeads * depth, kWidth, !is_qwen3);
    matrix(block + "self_attn.o_proj", kWidth, kHeads * depth);
    matrix(block + "mlp.gate_proj", kHidden, kWidth);
    matrix(block + "mlp.up_proj", kHidden, kWidth);
    matrix(block + "mlp.down_proj", kWidth, kHidden);
    if (is_qwen3) {
      norm(block + "self_attn.q_norm", depth);
      norm(block + "self_attn.k_norm", depth);
    }
  }
  return {R"({"num_hidden_layers": 2, "hidden_size": 32, "num_attention_heads": 4, "num_key_value_heads": 2,
              "max_position_embeddings": 640, "rms_norm_eps": 0.001, )" +
              settings + "}",
          tensors};
}

}  // namespace

Tensor normal(const pl::Shape& shape, double mean, double deviation, pl::DType dtype) {
  const int64_t count = std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
  static std::mt19937 generator;
  std::normal_distribution distribution(mean, deviation);
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(distribution(generator));
  if (dtype == pl::f32) return pl::from_vector(std::move(values), shape);
  std::vector<uint16_t> halves;
  for (const float value : values) halves.push_back(std::bit_cast<uint32_t>(value) >> 16);
  return from_bytes(std::as_bytes(std::span(halves)), shape, pl::bf16);
}

std::unique_ptr<LanguageModel> Checkpoint::load(Placement placement) const {
  return make_language_model(Json::parse(config, "config.json"), tensors, placement);
}

Checkpoint tiny_gpt2() {
  pl::NamedTensors tensors = {{"wte.weight", normal({kVocabulary, kWidth}, 0, 0.5)},
                              {"wpe.weight", normal({kContext, kWidth}, 0, 0.5)}};
  const auto dense = [&](const std::string& name, int64_t in, int64_t out) {
    tensors[name + ".weight"] = normal({in, out}, 0, 1 / std::sqrt(in));
    tensors[name + ".bias"] = normal({out}, 0, 0.3);
  };
  const auto norm = [&](const std::string& name) {
    tensors[name + ".weight"] = normal({kWidth}, 1, 0.2);
    tensors[name + ".bias"] = normal({kWidth}, 0, 0.2);
  };
  norm("ln_f");
  for (int64_t layer = 0; layer < kLayers; ++layer) {
    const std::string block = "h." + std::to_string(layer) + ".";
    norm(block + "ln_1");
    norm(block + "ln_2");
    dense(block + "attn.c_attn", kWidth, 3 * kWidth);
    dense(block + "attn.c_proj", kWidth, kWidth);
    dense(block + "mlp.c_fc", kWidth, kHidden);
    dense(block + "mlp.c_proj", kHidden, kWidth);
  }
  return {R"({"model_type": "gpt2", "n_layer": 2, "n_embd": 32, "n_head": 4, "n_positions": 640,
              "layer_norm_epsilon": 0.001})",
          tensors};
}

Checkpoint tiny_llama() {
  return tiny_rotary(R"("model_type": "llama", "rope_theta": 100)", kWidth / kHeads, false);
}

Checkpoint tiny_qwen3() {
  return tiny_rotary(R"("model_type": "qwen3", "head_dim": 16, "tie_word_embeddings": true,
                        "rope_parameters": {"rope_type": "default", "rope_theta": 100})",
                     16, true);
}

pl::NamedTensors tiny_resnet() {
  pl::NamedTensors tensors = {{"fc.weight", normal({10, 8}, 0, 1)}, {"fc.bias", normal({10}, 0, 1)}};
  const auto layer = [&](const std::string& conv, const std::string& norm, int64_t out, int64_t in,
                         int64_t size) {
    tensors[conv + ".weight"] = normal({out, in, size, size}, 0, 1.4 / std::sqrt(in * size * size));
    for (const char* name : {".weight", ".running_var"}) tensors[norm + name] = normal({out}, 1, 0.1);
    for (const char* name : {".bias", ".running_mean"}) tensors[norm + name] = normal({out}, 0, 0.2);
    tensors[norm + ".num_batches_tracked"] = pl::tensor(int64_t{7});
  };
  layer("conv1", "bn1", 8, 3, 7);
  for (const std::string block : {"layer1.0.", "layer1.1.", "layer2.0."}) {
    layer(block + "conv1", block + "bn1", 8, 8, 3);
    layer(block + "conv2", block + "bn2", 8, 8, 3);
  }
  for (const std::string block : {"layer3.0.", "layer4.0."}) {
    layer(block + "conv1", block + "bn1", 4, 8, 1);
    layer(block + "conv2", block + "bn2", 4, 4, 3);
    layer(block + "conv3", block + "bn3", 8, 4, 1);
  }
  for (const std::string block : {"layer2.0.", "layer3.0.", "layer4.0."})
    layer(block + "downsample.0", block + "downsample.1", 8, 8, 1);
  return tensors;
}

}  // namespace models
