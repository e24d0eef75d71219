#include "examples/models/support/gguf_tokenizer.h"

#include <nlohmann/json.hpp>

namespace models {
namespace {

using Tree = nlohmann::json;

constexpr int64_t kControlToken = 3, kUserDefinedToken = 4;

Json setting(const Json& metadata, const std::string& key) { return metadata["tokenizer.ggml." + key]; }

bool is_llama3(const std::string& family) {
  return family == "llama-bpe" || family == "llama3" || family == "llama-v3";
}

// The file only names the family of models whose way of splitting words it takes.
Tree pre_tokenizer_of(const Json& family) {
  Tree steps = Tree::array();
  const bool has_own_words = is_llama3(family.text()) || family.text() == "qwen2";
  if (has_own_words) {
    const std::string digits = family.text() == "qwen2" ? R"(\p{N})" : R"(\p{N}{1,3})";
    const std::string words = R"((?i:'(?:[stmd]|re|ve|ll))|[^\r\n\p{L}\p{N}]?\p{L}+|)" + digits +
                              R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
    steps.push_back({{"type", "Split"}, {"behavior", "Isolated"}, {"pattern", {{"Regex", words}}}});
  } else if (family.text() == "smollm") {
    steps.push_back({{"type", "Digits"}, {"individual_digits", true}});
  } else {
    family.require(family.text() == "gpt-2");
  }
  steps.push_back({{"type", "ByteLevel"}, {"add_prefix_space", false}, {"use_regex", !has_own_words}});
  return {{"type", "Sequence"}, {"pretokenizers", steps}};
}

Tree post_processor_that_adds(uint64_t first_token) {
  Tree step = Tree::parse(
      R"({"type": "TemplateProcessing", "single": [{"SpecialToken": {"id": "first"}}, {"Sequence": {}}]})");
  step["special_tokens"]["first"]["ids"].push_back(first_token);
  return step;
}

}  // namespace

Json tokenizer_file_of(const Json& metadata) {
  setting(metadata, "model").require(setting(metadata, "model").text() == "gpt2");
  for (const char* key : {"add_eos_token", "add_space_prefix"})
    setting(metadata, key).require(!setting(metadata, key).flag_or(false));
  const Json family = setting(metadata, "pre");
  Tree file = {{"pre_tokenizer", pre_tokenizer_of(family)}, {"added_tokens", Tree::array()}};
  file["decoder"]["type"] = "ByteLevel";
  if (family.text() == "qwen2") file["normalizer"]["type"] = "NFC";
  if (setting(metadata, "add_bos_token").flag_or(is_llama3(family.text())))
    file["post_processor"] = post_processor_that_adds(setting(metadata, "bos_token_id").index());

  Tree& model = file["model"] = {
      {"ignore_merges", is_llama3(family.text())}, {"vocab", Tree::object()}, {"merges", Tree::array()}};
  const std::vector<Json> tokens = setting(metadata, "tokens").elements();
  const std::vector<Json> kinds = setting(metadata, "token_type").elements();
  if (kinds.size() != tokens.size())
    setting(metadata, "token_type").fail("must have an entry for each token");
  for (size_t token = 0; token < tokens.size(); ++token) {
    model["vocab"][tokens[token].text()] = token;
    if (kinds[token].index() == kControlToken || kinds[token].index() == kUserDefinedToken)
      file["added_tokens"].push_back({{"id", token}, {"content", tokens[token].text()}});
  }
  for (const Json& merge : setting(metadata, "merges").elements()) model["merges"].push_back(merge.text());
  return Json::adopt(std::move(file), metadata.file_name());
}

Json tokenizer_config_of(const Json& metadata) {
  Tree config = Tree::object();
  if (const Json chat = metadata["tokenizer.chat_template"]; !chat.is_null())
    config["chat_template"] = chat.text();
  const std::vector<Json> tokens = setting(metadata, "tokens").elements();
  for (const auto& [name, key] : {std::pair("bos_token", "bos_token_id"),
                                  {"eos_token", "eos_token_id"},
                                  {"unk_token", "unknown_token_id"},
                                  {"pad_token", "padding_token_id"}}) {
    const Json token = setting(metadata, key);
    if (!token.is_null() && token.index() >= std::ssize(tokens)) token.fail("is past the last token");
    config[name] = token.is_null() ? Tree() : Tree(tokens[token.index()].text());
  }
  return Json::adopt(std::move(config), metadata.file_name());
}

}  // namespace models
