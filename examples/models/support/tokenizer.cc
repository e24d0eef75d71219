#include "examples/models/support/tokenizer.h"

#include <algorithm>
#include <set>
#include <stdexcept>

namespace models {
namespace {

// GPT-2's words, which a ByteLevel step implies: English endings; runs of letters, of digits or of signs,
// each with a space before it; and white space, less the space that the next word takes.
constexpr const char* kWords = R"('(?:[stmd]|re|ve|ll)| ?(?:\p{L}+|\p{N}+|[^\s\p{L}\p{N}]+)|\s+(?!\S)|\s+)";

// Appends the added tokens in the text, the longest where several start together. `encode_between` takes the
// rest.
template <class Encode>
void split_at_added(std::string_view text, const std::map<int64_t, std::string>& all,
                    std::vector<int64_t>& tokens, const Encode& encode_between) {
  size_t plain_start = 0;
  for (size_t at = 0; at < text.size();) {
    const std::pair<const int64_t, std::string>* longest = nullptr;
    for (const auto& added : all) {
      if (text.substr(at).starts_with(added.second) &&
          (!longest || added.second.size() > longest->second.size()))
        longest = &added;
    }
    if (longest == nullptr) {
      ++at;
      continue;
    }
    encode_between(text.substr(plain_start, at - plain_start));
    tokens.push_back(longest->first);
    plain_start = at += longest->second.size();
  }
  encode_between(text.substr(plain_start));
}

}  // namespace

Tokenizer::Tokenizer(const Json& file, const TokenizerConfig& config) : pairs_(file["model"]) {
  composes_ = !file["normalizer"].is_null();
  if (composes_) file["normalizer"]["type"].require(file["normalizer"]["type"].text() == "NFC");
  std::set<std::string> known = {""};
  for (const Json& token : file["added_tokens"].elements()) {
    check_added_token(token);
    const std::string& content = token["content"].text();
    if (!known.insert(content).second) continue;
    if (token["normalized"].flag_or(false)) {
      added_normalized_[token["id"].index()] = composes_ ? to_nfc(content) : content;
    } else {
      added_[token["id"].index()] = content;
    }
  }
  for (const std::string& token : config.whole_tokens) {
    if (known.insert(token).second) missing_.push_back(token);
  }
  add_pre_tokenizer(file["pre_tokenizer"]);
  if (!has_byte_level_) file["pre_tokenizer"].fail("has no ByteLevel step");
  add_post_processor(file["post_processor"]);
  file["decoder"]["type"].require(file["decoder"]["type"].text() == "ByteLevel");
}

// It may put tokens before the text, but none after.
void Tokenizer::add_post_processor(const Json& step) {
  const std::string type = step["type"].text_or("ByteLevel");
  if (type == "Sequence") {
    for (const Json& inner : step["processors"].elements()) add_post_processor(inner);
  } else if (type == "TemplateProcessing") {
    std::vector<Json> pieces = step["single"].elements();
    step["single"].require(start_.empty() && !pieces.empty() && !pieces.back()["Sequence"].is_null());
    pieces.pop_back();
    for (const Json& piece : pieces) {
      const std::string& name = piece["SpecialToken"]["id"].text();
      for (const Json& token : step["special_tokens"][name]["ids"].elements())
        start_.push_back(token.index());
    }
  } else {
    step["type"].require(type == "ByteLevel");
  }
}

void Tokenizer::add_pre_tokenizer(const Json& step) {
  const std::string& type = step["type"].text();
  if (has_byte_level_) step.fail("has a step after ByteLevel, which this example does not implement");
  if (type == "Sequence") {
    for (const Json& inner : step["pretokenizers"].elements()) add_pre_tokenizer(inner);
  } else if (type == "Digits") {
    splitters_.emplace_back(step["individual_digits"].flag() ? R"(\p{N})" : R"(\p{N}+)");
  } else if (type == "Split") {
    step["behavior"].require(step["behavior"].text() == "Isolated");
    step["invert"].require(!step["invert"].flag_or(false));
    splitters_.emplace_back(step["pattern"]["Regex"].text());
  } else {
    step["type"].require(type == "ByteLevel");
    step["add_prefix_space"].require(!step["add_prefix_space"].flag());
    if (step["use_regex"].flag_or(true)) splitters_.emplace_back(kWords);
    has_byte_level_ = true;
  }
}

std::vector<int64_t> Tokenizer::encode(std::string_view text) const {
  code_points(text);  // the patterns rely on its check
  for (const std::string& token : missing_) {
    if (text.find(token) != std::string_view::npos)
      throw std::runtime_error("the special token '" + token +
                               "' is not among the added tokens of tokenizer.json");
  }
  std::vector<int64_t> tokens;
  split_at_added(text, added_, tokens, [&](std::string_view between) {
    encode_normalized(composes_ ? to_nfc(between) : std::string(between), tokens);
  });
  return tokens;
}

std::vector<int64_t> Tokenizer::encode_with_start(std::string_view text) const {
  std::vector<int64_t> tokens = encode(text);
  if (std::ranges::mismatch(start_, tokens).in1 != start_.end())
    tokens.insert(tokens.begin(), start_.begin(), start_.end());
  return tokens;
}

void Tokenizer::encode_normalized(std::string_view text, std::vector<int64_t>& tokens) const {
  split_at_added(text, added_normalized_, tokens,
                 [&](std::string_view between) { encode_plain(between, tokens); });
}

void Tokenizer::encode_plain(std::string_view text, std::vector<int64_t>& tokens) const {
  std::vector<std::string_view> words = {text};
  for (const Pattern& splitter : splitters_) {
    std::vector<std::string_view> pieces;
    for (const std::string_view word : words) splitter.split(word, pieces);
    words = std::move(pieces);
  }
  for (const std::string_view word : words) pairs_.encode(word, tokens);
}

std::string_view Tokenizer::bytes_of(int64_t token) const {
  if (added_.contains(token)) return added_.at(token);
  return added_normalized_.contains(token) ? added_normalized_.at(token) : pairs_.bytes_of(token);
}

}  // namespace models
