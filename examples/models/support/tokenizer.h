// Between text and tokens, as a tokenizer.json of byte-level BPE describes. It refuses a file that asks for
// anything else.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "examples/models/networks/json.h"
#include "examples/models/support/byte_pairs.h"
#include "examples/models/support/tokenizer_config.h"
#include "examples/models/support/unicode.h"

namespace models {

class Tokenizer {
 public:
  Tokenizer(const Json& file, const TokenizerConfig& config);

  // Special tokens in the text, such as <|im_end|>, are recognized. Throws unless it is UTF-8.
  std::vector<int64_t> encode(std::string_view text) const;
  // For text that no chat template has made. Adds the tokens with which the file starts every text, as Llama
  // 3 does, unless the text spells them out.
  std::vector<int64_t> encode_with_start(std::string_view text) const;
  // They may end inside a character: see TextStream. Empty for a number that is no token.
  std::string_view bytes_of(int64_t token) const;

 private:
  void add_pre_tokenizer(const Json& step);
  void add_post_processor(const Json& step);
  void encode_normalized(std::string_view text, std::vector<int64_t>& tokens) const;
  void encode_plain(std::string_view text, std::vector<int64_t>& tokens) const;

  BytePairs pairs_;
  // Added tokens are matched whole: some in the text as it is given, and the others once it is normalized.
  std::map<int64_t, std::string> added_, added_normalized_;
  std::vector<std::string> missing_;  // added tokens that the config has and the file lacks
  std::vector<int64_t> start_;
  bool has_byte_level_ = false;
  bool composes_ = false;           // to NFC
  std::vector<Pattern> splitters_;  // each cuts the pieces that the one before made
};

}  // namespace models
