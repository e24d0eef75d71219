// What transformers adds to tokenizer.json, from tokenizer_config.json and the older special_tokens_map.json.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "examples/models/networks/json.h"

namespace models {

struct TokenizerConfig {
  // Either may be null. Throws for an option that would change the tokens.
  TokenizerConfig(const Json& config, const Json& special_tokens_map);

  Json file;  // tokenizer_config.json
  // Such as "bos_token". A value is empty if the files say that there is no such token.
  std::map<std::string, std::optional<std::string>> named_tokens;
  // All that transformers takes whole, whether tokenizer.json lists them or not.
  std::vector<std::string> whole_tokens;
};

// Throws if an added token is more than a string to find, such as one that swallows the spaces around it.
void check_added_token(const Json& token);

}  // namespace models
