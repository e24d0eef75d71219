#include "passes/lower/kernel_name.h"

#include <algorithm>
#include <numeric>
#include <string_view>
#include <vector>

#include <absl/strings/str_cat.h>

namespace plait::passes {
namespace {

constexpr size_t kMaxWords = 4;

struct Word {
  std::string_view text;
  int weight;
  size_t position;
};

std::vector<Word> words_for(const Nest& nest) {
  constexpr int kStructure = 1000;
  std::vector<Word> words;
  for (const Nest::Value& value : nest.values) {
    const bool reduces = value.kind == Nest::Value::Kind::reduce;
    if (!reduces && value.op == ir::Op::constant) continue;
    const std::string_view text = reduces ? name(value.reduction.combiner) : name(value.op);
    if (std::ranges::count(words, text, &Word::text) == 0)
      words.push_back(
          {text, value.kind == Nest::Value::Kind::compute ? info(value.op).cost : kStructure, words.size()});
  }
  std::ranges::sort(words, {}, [](const Word& word) { return std::pair(-word.weight, word.position); });
  words.resize(std::min(words.size(), kMaxWords));
  std::ranges::sort(words, {}, &Word::position);
  return words;
}

}  // namespace

std::string name_for(const Nest& nest) {
  std::string result;
  const std::vector<Word> words = words_for(nest);
  for (const Word& word : words) result.append(word.text).append("_");
  if (words.empty()) result += "copy_";
  result += name(nest.memories[nest.stores.front().memory].dtype);
  return result;
}

std::string kernel_symbol(const std::string& name, const std::string& text) {
  // Abseil's hash differs from run to run.
  const uint32_t hash = std::accumulate(text.begin(), text.end(), uint32_t{0}, [](uint32_t sum, char letter) {
    return (sum + static_cast<uint8_t>(letter)) * 0x9e3779b1U;
  });
  return absl::StrCat("plait_", name, "_", absl::Hex(hash >> 16, absl::kZeroPad4));
}

}  // namespace plait::passes
