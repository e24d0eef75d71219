// Byte-level byte-pair encoding: a word starts as its bytes, and neighbours merge in a learned order.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "examples/models/networks/json.h"

namespace models {

class BytePairs {
 public:
  // From the "model" of tokenizer.json.
  explicit BytePairs(const Json& model);

  void encode(std::string_view word, std::vector<int64_t>& tokens) const;
  // Empty for a number that is no token.
  std::string_view bytes_of(int64_t token) const;

 private:
  static constexpr int32_t kNoToken = -1;
  struct Merge {
    int32_t rank;  // the lowest is made first
    int32_t token;
  };
  const Merge* find_merge(int32_t left, int32_t right) const;

  std::vector<std::string> bytes_;  // by token
  std::array<int32_t, 256> token_of_byte_{};
  std::unordered_map<uint64_t, Merge> merges_;
  std::unordered_map<std::string, int32_t> whole_words_;  // with "ignore_merges", the vocabulary by its bytes
  bool has_unknown_token_;
};

}  // namespace models
