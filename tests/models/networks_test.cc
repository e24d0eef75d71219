#include <gmock/gmock.h>

#include "examples/models/networks/resnet.h"
#include "tests/models/reference.h"
#include "tests/models/tiny.h"

namespace models {
namespace {

using reference::relative_error;
using testing::HasSubstr, testing::ThrowsMessage;
using Tokens = std::vector<int64_t>;

constexpr size_t kPromptLength = 5;

Tokens some_tokens(size_t count) {
  Tokens tokens(count);
  for (size_t i = 0; i < count; ++i) tokens[i] = static_cast<int64_t>((7 * i * i + 3 * i + 1) % 47);
  return tokens;
}

// Feeds a prompt, and then the other tokens one by one.
void expect_decoding(const Checkpoint& checkpoint, const Tokens& tokens, const reference::Rows& expected) {
  constexpr size_t kFirstFew = 4;
  const std::unique_ptr<LanguageModel> model = checkpoint.load();
  KvCache cache = model->make_cache(kContext);
  EXPECT_LT(relative_error(model->next_logits(std::span(tokens).first(kPromptLength), cache),
                           expected[kPromptLength - 1]),
            1e-5);
  for (size_t position = kPromptLength; position < tokens.size(); ++position) {
    const pl::Counters before = pl::counters();
    const Tensor logits = model->next_logits(std::span(tokens).subspan(position, 1), cache);
    const pl::Counters used = pl::counters() - before;
    ASSERT_LT(relative_error(logits, expected[position]), 1e-5) << position;
    // Less than one layer's keys, so no part of the cache was copied.
    ASSERT_LT(used.bytes_allocated, cache.nbytes() / (2 * kLayers)) << position;
    if (position < kPromptLength + kFirstFew) continue;
    EXPECT_EQ(used.kernels_compiled, 0) << position;
  }
}

TEST(Decoding, Gpt2MatchesTheReferenceAndSoonCompilesNothing) {
  const Checkpoint checkpoint = tiny_gpt2();
  const Tokens tokens = some_tokens(kContext);
  expect_decoding(checkpoint, tokens, reference::gpt2(checkpoint.tensors, tokens));
}

TEST(Decoding, LlamaMatchesTheReferenceAndSoonCompilesNothing) {
  const Checkpoint checkpoint = tiny_llama();
  const Tokens tokens = some_tokens(70);
  expect_decoding(checkpoint, tokens, reference::llama(checkpoint.tensors, tokens, false));
}

TEST(Decoding, Qwen3MatchesTheReferenceAndSoonCompilesNothing) {
  const Checkpoint checkpoint = tiny_qwen3();
  const Tokens tokens = some_tokens(70);
  expect_decoding(checkpoint, tokens, reference::llama(checkpoint.tensors, tokens, true));
}

TEST(LanguageModels, TakeALongPromptInPieces) {
  const Checkpoint checkpoint = tiny_llama();
  const Tokens tokens = some_tokens(530);
  const std::unique_ptr<LanguageModel> model = checkpoint.load();
  KvCache cache = model->make_cache(530);
  EXPECT_LT(relative_error(model->next_logits(tokens, cache),
                           reference::llama(checkpoint.tensors, tokens, false).back()),
            1e-4);
  EXPECT_THAT([&] { model->next_logits(Tokens{1}, cache); },
              ThrowsMessage<std::runtime_error>(HasSubstr("full")));
}

TEST(LanguageModels, ComputeInBf16OnRequest) {
  const Checkpoint checkpoint = tiny_qwen3();
  const Tokens tokens = some_tokens(kPromptLength);
  const std::unique_ptr<LanguageModel> model = checkpoint.load({.dtype = pl::bf16});
  KvCache cache = model->make_cache(8);
  EXPECT_EQ(cache.nbytes(), 2 * kLayers * kKeyHeads * 8 * 16 * 2);
  EXPECT_LT(relative_error(model->next_logits(tokens, cache),
                           reference::llama(checkpoint.tensors, tokens, true).back()),
            0.05);
}

TEST(LanguageModels, KeepHalfWeightsWhereTheyAre) {
  const Checkpoint checkpoint = tiny_llama();
  const Weights weights(checkpoint.tensors, {});
  EXPECT_TRUE(weights["lm_head"].weight().shares_storage_with(checkpoint.tensors.at("lm_head.weight")));
}

TEST(LanguageModels, UseAStoredHeadEvenIfItIsSaidToBeTied) {
  for (auto [checkpoint, embedding] :
       {std::pair(tiny_gpt2(), "wte.weight"), std::pair(tiny_qwen3(), "model.embed_tokens.weight")}) {
    const auto logits = [](const Checkpoint& of) {
      const std::unique_ptr<LanguageModel> model = of.load();
      KvCache cache = model->make_cache(kPromptLength);
      return model->next_logits(some_tokens(kPromptLength), cache);
    };
    checkpoint.tensors.erase("lm_head.weight");
    const Tensor tied = logits(checkpoint);
    checkpoint.tensors["lm_head.weight"] = (-checkpoint.tensors.at(embedding)).eval();
    EXPECT_LT(abs(logits(checkpoint) + tied).max().item<double>(), 1e-5) << embedding;
  }
}

TEST(LanguageModels, DropOnlyAHeadThatIsACopy) {
  const auto is_kept = [](const Tensor& head) {
    pl::NamedTensors tensors = {{"wte.weight", pl::tensor({1.0F, 1.0F})}, {"lm_head.weight", head}};
    drop_copied_head(tensors, "wte");
    return tensors.contains("lm_head.weight");
  };
  EXPECT_FALSE(is_kept(pl::tensor({1.0F, 1.0F})));
  EXPECT_TRUE(is_kept(pl::tensor({1.0F, 1.0000001F})));
  EXPECT_TRUE(is_kept(pl::tensor({1.0F})));
}

TEST(LanguageModels, RefuseWhatTheyDoNotImplement) {
  const auto refuses = [](const char* text) { return ThrowsMessage<std::runtime_error>(HasSubstr(text)); };
  const auto with = [](Checkpoint checkpoint, const std::string& setting) {
    checkpoint.config.insert(checkpoint.config.size() - 1, ", " + setting);
    return [checkpoint] { checkpoint.load(); };
  };
  EXPECT_THAT(with(tiny_gpt2(), R"("model_type": "bert")"), refuses("config.json: 'model_type' is \"bert\""));
  EXPECT_THAT(with(tiny_gpt2(), R"("activation_function": "relu")"), refuses("does not implement"));
  EXPECT_THAT(with(tiny_gpt2(), R"("n_head": 0)"), refuses("'n_head' must be above 0"));
  EXPECT_THAT(with(tiny_gpt2(), R"("n_layer": null)"), refuses("'n_layer' is missing"));
  EXPECT_THAT(with(tiny_llama(), R"("rope_scaling": {"factor": 8})"), refuses("'rope_scaling' is set"));
  EXPECT_THAT(with(tiny_qwen3(), R"("use_sliding_window": true)"), refuses("'use_sliding_window' is true"));
  EXPECT_THAT(with(tiny_qwen3(), R"("layer_types": ["sliding_attention"])"), refuses("sliding_attention"));
  EXPECT_THAT(with(tiny_llama(), R"("partial_rotary_factor": 0.5)"), refuses("partial_rotary_factor"));
  EXPECT_THAT(with(tiny_llama(), R"("rope_parameters": {"type": "linear"})"), refuses("linear"));
  EXPECT_THAT(with(tiny_llama(), R"("auto_map": {})"), refuses("auto_map"));
  EXPECT_THAT(with(tiny_llama(), R"("is_causal": false)"), refuses("is_causal"));
  EXPECT_THAT(with(tiny_gpt2(), R"("architectures": ["GPT2ForTokenClassification"])"),
              refuses("architectures"));

  Checkpoint damaged = tiny_gpt2();
  damaged.tensors.erase("h.0.ln_1.bias");
  const std::unique_ptr<LanguageModel> model = damaged.load();
  EXPECT_THAT([&] { model->make_cache(kContext + 1); }, refuses("context of 640"));
  KvCache cache = model->make_cache(1);
  EXPECT_THAT([&] { model->next_logits(Tokens{1}, cache); }, refuses("no tensor 'h.0.ln_1.bias'"));
}

TEST(ResNet, TakesOnlyArgumentsThatLeaveItsCodeRight) {
  const auto check = [](const std::string& arguments) {
    check_resnet(
        Json::parse(R"({"architecture": "resnet18", "model_args": )" + arguments + "}", "config.json"));
  };
  EXPECT_NO_THROW(check(R"({"in_chans": 3, "num_classes": 2, "global_pool": "avg"})"));
  EXPECT_THROW(check(R"({"global_pool": "max"})"), std::runtime_error);
  EXPECT_THROW(check(R"({"output_stride": 8})"), std::runtime_error);
}

TEST(ResNet, MatchesTheReference) {
  const pl::NamedTensors tensors = tiny_resnet();
  const Tensor images = normal({2, 3, 45, 38}, 0, 1);
  const Tensor logits = resnet(images, Weights(tensors, {})).eval();
  for (const int image : {0, 1})
    EXPECT_LT(relative_error(logits[image], reference::resnet(tensors, images[image])), 1e-5);
}

}  // namespace
}  // namespace models
