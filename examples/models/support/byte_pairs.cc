#include "examples/models/support/byte_pairs.h"

#include <functional>
#include <queue>
#include <stdexcept>

#include "examples/models/support/unicode.h"

namespace models {
namespace {

// The table of tokens is dense, so a stray number must not size it.
constexpr int64_t kMostTokens = 1 << 24;

// The file spells a visible Latin-1 byte as that character, and the other bytes as U+0100 and on, in order.
std::unordered_map<char32_t, char> make_alphabet() {
  std::unordered_map<char32_t, char> bytes;
  char32_t next_stand_in = 0x100;
  for (char32_t byte = 0; byte < 0x100; ++byte) {
    const bool is_visible = (byte > ' ' && byte < 0x7f) || (byte > 0xa0 && byte != 0xad);
    bytes[is_visible ? byte : next_stand_in++] = static_cast<char>(byte);
  }
  return bytes;
}

// A token with other characters, as a special one may be, stands for itself.
std::string unspell(const std::string& spelling) {
  static const std::unordered_map<char32_t, char> alphabet = make_alphabet();
  std::string bytes;
  for (const char32_t character : code_points(spelling)) {
    const auto found = alphabet.find(character);
    if (found == alphabet.end()) return spelling;
    bytes += found->second;
  }
  return bytes;
}

// It is written as "left right", or as a list of the two.
std::pair<std::string, std::string> halves_of(const Json& merge) {
  if (merge.is_text()) {
    const size_t space = merge.text().find(' ');
    if (space != std::string::npos) return {merge.text().substr(0, space), merge.text().substr(space + 1)};
  } else if (const std::vector<Json> halves = merge.elements(); halves.size() == 2) {
    return {halves[0].text(), halves[1].text()};
  }
  merge.fail("must hold pairs");
}

uint64_t pair_key(int32_t left, int32_t right) { return uint64_t{static_cast<uint32_t>(left)} << 32 | right; }

}  // namespace

BytePairs::BytePairs(const Json& model) : has_unknown_token_(!model["unk_token"].is_null()) {
  model["type"].require(model["type"].text_or("BPE") == "BPE");
  model["byte_fallback"].require(!model["byte_fallback"].flag_or(false));
  model["dropout"].require(model["dropout"].number_or(0) == 0);
  for (const char* key : {"continuing_subword_prefix", "end_of_word_suffix"})
    model[key].require(model[key].text_or("").empty());

  const bool takes_whole_words = model["ignore_merges"].flag_or(false);
  token_of_byte_.fill(kNoToken);
  std::unordered_map<std::string_view, int32_t> tokens;
  model["vocab"].for_each_member([&](const std::string& spelling, const Json& number) {
    const auto token = static_cast<int32_t>(number.index());
    if (token >= kMostTokens) number.fail("has a token past 2^24");
    if (token >= std::ssize(bytes_)) bytes_.resize(token + 1);
    bytes_[token] = unspell(spelling);
    if (bytes_[token].size() == 1) token_of_byte_[static_cast<uint8_t>(bytes_[token].front())] = token;
    tokens[spelling] = token;
    if (takes_whole_words) whole_words_[bytes_[token]] = token;
  });

  int32_t rank = 0;
  for (const Json& merge : model["merges"].elements()) {
    const auto token_of = [&](const std::string& spelling) {
      const auto found = tokens.find(spelling);
      if (found == tokens.end()) merge.fail("names a token that is not in the vocabulary");
      return found->second;
    };
    const auto [left, right] = halves_of(merge);
    merges_[pair_key(token_of(left), token_of(right))] = {rank++, token_of(left + right)};
  }
}

const BytePairs::Merge* BytePairs::find_merge(int32_t left, int32_t right) const {
  if (left == kNoToken || right == kNoToken) return nullptr;
  const auto found = merges_.find(pair_key(left, right));
  return found == merges_.end() ? nullptr : &found->second;
}

// The symbols are a linked list and the possible merges a heap, so that a long word takes n log n steps.
void BytePairs::encode(std::string_view word, std::vector<int64_t>& tokens) const {
  if (const auto whole = whole_words_.find(std::string(word)); whole != whole_words_.end())
    return tokens.push_back(whole->second);
  struct Symbol {
    int32_t token;  // kNoToken at both ends, and once it is merged into the one before
    size_t previous, next;
  };
  std::vector<Symbol> symbols = {{kNoToken, 0, 1}};
  for (const uint8_t byte : word) {
    // A vocabulary may lack bytes that its training never saw. transformers drops them too, unless it has a
    // token for the unknown.
    if (token_of_byte_[byte] == kNoToken && has_unknown_token_)
      throw std::runtime_error(
          "the text needs the tokenizer's unk_token, which this example does not implement");
    if (token_of_byte_[byte] != kNoToken)
      symbols.push_back({token_of_byte_[byte], symbols.size() - 1, symbols.size() + 1});
  }
  symbols.push_back({kNoToken, symbols.size() - 1, symbols.size()});

  using Candidate = std::pair<int32_t, size_t>;  // a rank, and the left symbol
  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> candidates;
  const auto merge_at = [&](size_t left) {
    return find_merge(symbols[left].token, symbols[symbols[left].next].token);
  };
  const auto consider = [&](size_t left) {
    if (const Merge* merge = merge_at(left)) candidates.emplace(merge->rank, left);
  };
  for (size_t left = 0; left < symbols.size(); ++left) consider(left);

  while (!candidates.empty()) {
    const auto [rank, left] = candidates.top();
    candidates.pop();
    const Merge* merge = merge_at(left);
    if (merge == nullptr || merge->rank != rank) continue;  // one of the two has changed since
    Symbol& right = symbols[symbols[left].next];
    right.token = kNoToken;
    symbols[left].token = merge->token;
    symbols[left].next = right.next;
    symbols[right.next].previous = left;
    consider(symbols[left].previous);
    consider(left);
  }
  for (const Symbol& symbol : symbols) {
    if (symbol.token != kNoToken) tokens.push_back(symbol.token);
  }
}

std::string_view BytePairs::bytes_of(int64_t token) const {
  return token >= 0 && token < std::ssize(bytes_) ? bytes_[token] : std::string_view();
}

}  // namespace models
