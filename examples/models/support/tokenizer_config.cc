#include "examples/models/support/tokenizer_config.h"

namespace models {
namespace {

// A token is written as its text, or as an object with its options.
std::string content_of(const Json& token) {
  if (token.is_text()) return token.text();
  check_added_token(token);
  return token["content"].text();
}

void read_special_tokens(const Json& file, TokenizerConfig& config) {
  if (file.is_null()) return;
  const auto add_named = [&](const std::string& name, const Json& token) {
    config.named_tokens[name] = token.is_null() ? std::nullopt : std::optional(content_of(token));
  };
  file.for_each_member([&](const std::string& key, const Json& value) {
    if (key.ends_with("_token") && (value.is_null() || value.is_text() || value.is_object()))
      add_named(key, value);
    if (key != "additional_special_tokens" && key != "extra_special_tokens") return;
    if (value.is_object()) value.for_each_member(add_named);
    if (!value.is_list()) return;
    for (const Json& token : value.elements()) config.whole_tokens.push_back(content_of(token));
  });
}

}  // namespace

void check_added_token(const Json& token) {
  for (const char* key : {"single_word", "lstrip", "rstrip"}) token[key].require(!token[key].flag_or(false));
}

TokenizerConfig::TokenizerConfig(const Json& config, const Json& special_tokens_map) : file(config) {
  for (const char* key :
       {"add_prefix_space", "split_special_tokens", "sanitize_control_tokens", "fix_mistral_regex"})
    config[key].require(!config[key].flag_or(false));
  // These name code of the model's own, and other files than tokenizer.json.
  for (const char* key : {"auto_map", "fast_tokenizer_files"}) config[key].require(config[key].is_null());

  read_special_tokens(config, *this);
  if (const Json added = config["added_tokens_decoder"]; added.is_null()) {
    read_special_tokens(special_tokens_map, *this);
  } else {
    added.for_each_member(
        [&](const std::string& /*number*/, const Json& token) { whole_tokens.push_back(content_of(token)); });
  }
  for (const auto& [name, token] : named_tokens) {
    if (token) whole_tokens.push_back(*token);
  }
}

}  // namespace models
