#include <unistd.h>

#include <cmath>
#include <fstream>

#include <gmock/gmock.h>

#include "examples/models/networks/gguf_model.h"
#include "examples/models/networks/perplexity.h"
#include "tests/models/reference.h"
#include "tests/models/tiny.h"
#include "tests/support/gguf_writer.h"

namespace models {
namespace {

using pl::gguf::raw, pl::gguf::TensorType, pl::gguf::ValueType;

std::string bytes_of(const Tensor& x) {
  const std::vector<std::byte> bytes = x.to_bytes();
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// As llama.cpp's converter orders the rows of q and k: each of a head's first half, and then its partner.
std::vector<float> with_adjacent_pairs(const Tensor& x) {
  constexpr int64_t kDepth = kWidth / kHeads;
  const std::vector<float> all = x.to_vector<float>();
  const int64_t width = x.numel() / x.size(0);
  std::vector<float> reordered;
  for (int64_t row = 0; row < x.size(0); ++row) {
    const int64_t source = row / kDepth * kDepth + row % 2 * (kDepth / 2) + row % kDepth / 2;
    reordered.insert(reordered.end(), all.begin() + source * width, all.begin() + (source + 1) * width);
  }
  return reordered;
}

// tiny_llama in a file, whose embedding and output layer are Q8_0. `tensors` has the values that it holds.
class GgufLlama : public testing::Test {
 protected:
  GgufLlama() {
    writer.value("general.architecture", ValueType::string, pl::gguf::text("llama"))
        .value("llama.block_count", ValueType::u64, raw(kLayers))
        .value("llama.embedding_length", ValueType::u64, raw(kWidth))
        .value("llama.attention.head_count", ValueType::u64, raw(kHeads))
        .value("llama.attention.head_count_kv", ValueType::u64, raw(kKeyHeads))
        .value("llama.context_length", ValueType::u64, raw(kContext))
        .value("llama.attention.layer_norm_rms_epsilon", ValueType::f32, raw(0.001F))
        .value("llama.rope.freq_base", ValueType::f32, raw(100.F));
    add_quantized("token_embd", "model.embed_tokens");
    add_quantized("output", "lm_head");
    add("output_norm", "model.norm");
    for (int64_t layer = 0; layer < kLayers; ++layer) {
      const std::string block = "blk." + std::to_string(layer) + ".";
      const std::string theirs = "model.layers." + std::to_string(layer) + ".";
      add(block + "attn_norm", theirs + "input_layernorm");
      add(block + "ffn_norm", theirs + "post_attention_layernorm");
      add(block + "attn_output", theirs + "self_attn.o_proj");
      for (const char* name : {"q", "k", "v"})
        add(block + "attn_" + name, theirs + "self_attn." + name + "_proj");
      for (const char* name : {"gate", "up", "down"})
        add(block + "ffn_" + name, theirs + "mlp." + name + "_proj");
    }
  }
  ~GgufLlama() override { std::filesystem::remove(path_); }

  std::unique_ptr<LanguageModel> load(Placement placement = {}) const {
    std::ofstream(path_, std::ios::binary) << writer.finish();
    const GgufModel file(path_);
    const auto config = file.config();
    return make_language_model(config, file.tensors(placement.device), placement);
  }

  pl::NamedTensors tensors = tiny_llama().tensors;
  pl::gguf::Writer writer;
  const std::vector<int64_t> tokens = {3, 1, 4, 15, 9};

 private:
  void add(const std::string& name, const std::string& module) {
    const bool is_rotated = name.ends_with("attn_q") || name.ends_with("attn_k");
    for (const char* ending : {".weight", ".bias"}) {
      if (!tensors.contains(module + ending)) continue;
      const Tensor& x = tensors.at(module + ending);
      const pl::Shape shape = x.shape();
      writer.tensor(name + ending, {shape.begin(), shape.end()}, TensorType::f32,
                    bytes_of(pl::tensor(is_rotated ? with_adjacent_pairs(x) : x.to_vector<float>())));
    }
  }

  void add_quantized(const std::string& name, const std::string& module) {
    Tensor& x = tensors.at(module + ".weight");
    const auto [codes, scales] = quantize(x);
    const std::string code_bytes = bytes_of(codes), scale_bytes = bytes_of(scales);
    std::string blocks;
    for (int64_t row = 0; row < kVocabulary; ++row)
      blocks += scale_bytes.substr(2 * row, 2) + code_bytes.substr(kWidth * row, kWidth);
    writer.tensor(name + ".weight", {kVocabulary, kWidth}, TensorType::q8_0, blocks);
    x = dequantize(codes, scales);
  }

  std::filesystem::path path_ = testing::TempDir() + "plait-llama-" + std::to_string(::getpid()) + ".gguf";
};

TEST_F(GgufLlama, GivesTheLogitsAndThePerplexityOfTheReference) {
  const reference::Rows expected = reference::llama(tensors, tokens, false);
  const std::unique_ptr<LanguageModel> model = load();
  KvCache cache = model->make_cache(kContext);
  EXPECT_LT(reference::relative_error(model->next_logits(tokens, cache), expected.back()), 1e-5);

  std::vector<double> losses;
  for (size_t place = 1; place < tokens.size(); ++place) {
    double total = 0;
    for (const double logit : expected[place - 1]) total += std::exp(logit);
    losses.push_back(std::log(total) - expected[place - 1][tokens[place]]);
  }
  // Two windows that are the same once they start with 3, and a token that is left over.
  const auto [all, late] =
      measure_perplexity(*model, std::vector<int64_t>{3, 1, 4, 15, 9, 7, 1, 4, 15, 9, 2}, 5, 3);
  EXPECT_EQ(all.tokens, 8);
  EXPECT_NEAR(std::log(all.value), (losses[0] + losses[1] + losses[2] + losses[3]) / 4, 1e-4);
  EXPECT_EQ(late.tokens, 4);
  EXPECT_NEAR(std::log(late.value), (losses[2] + losses[3]) / 2, 1e-4);
}

TEST_F(GgufLlama, RefusesWhatWouldNeedOtherCode) {
  const auto refuses = [](const char* text) {
    return testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr(text));
  };
  writer.tensor("blk.0.ffn_gate_inp.weight", {1}, TensorType::f32, raw(0.F));
  EXPECT_THAT([&] { load(); }, refuses("it has the tensor 'blk.0.ffn_gate_inp.weight'"));
  writer.value("llama.rope.scaling.type", ValueType::string, pl::gguf::text("yarn"));
  EXPECT_THAT([&] { load(); }, refuses("'llama.rope.scaling.type' is \"yarn\""));
}

TEST(Weights, LeaveAQuantizedTensorPacked) {
  const Tensor packed = dequantize(pl::zeros({2, 32}, pl::i8), pl::zeros({2, 1}, pl::f16));
  EXPECT_FALSE(Weights({{"weight", packed}}, {.dtype = pl::bf16}).weight().is_evaluated());
}

}  // namespace
}  // namespace models
