#include "tests/fake_cuda/inline_ptx.h"

#include <vector>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

namespace plait::fake_cuda {
namespace {

// The position of the parenthesis that closes the one at `open`.
size_t closing(const std::string& text, size_t open) {
  for (int depth = 0;; ++open) {
    depth += text.at(open) == '(' ? 1 : text.at(open) == ')' ? -1 : 0;
    if (depth == 0) return open;
  }
}

// Of what stands between an asm statement's parentheses.
std::string as_call(const std::string& statement) {
  const size_t end = statement.find(";\"");
  std::vector<std::string> expressions;
  for (size_t at = statement.find("\"(", end); at != std::string::npos; at = statement.find("\"(", at + 1))
    expressions.push_back(statement.substr(at + 1, closing(statement, at + 1) - at));
  std::vector<std::string> words =
      absl::StrSplit(statement.substr(1, end - 1), absl::ByAnyChar(" ,{}[]"), absl::SkipEmpty());
  for (std::string& word : words) {
    if (word[0] == '%') word = expressions.at(std::stoi(word.substr(1)));
  }
  return absl::StrCat("ptx::", absl::StrReplaceAll(words[0], {{".", "_"}}), "(",
                      absl::StrJoin(words.begin() + 1, words.end(), ", "), ")");
}

}  // namespace

std::string without_asm(const std::string& source) {
  std::string text = absl::StrReplaceAll(source, {{"asm volatile(\"", "asm(\""}});
  for (size_t at = text.find("asm(\""); at != std::string::npos; at = text.find("asm(\"", at)) {
    const size_t open = text.find('(', at);
    const size_t close = closing(text, open);
    text.replace(at, close + 1 - at, as_call(text.substr(open + 1, close - open - 1)));
  }
  return text;
}

}  // namespace plait::fake_cuda
