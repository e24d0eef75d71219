#include "examples/models/support/unicode.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <utf8proc.h>

#include <array>
#include <cstdlib>
#include <stdexcept>
#include <utility>

namespace models {
namespace {

constexpr std::string_view kReplacement = "\xef\xbf\xbd";

const uint8_t* bytes_of(std::string_view text) { return reinterpret_cast<const uint8_t*>(text.data()); }

std::string describe_pcre2_error(int code) {
  std::array<uint8_t, 256> message{};
  pcre2_get_error_message(code, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

// Tokenizers' \s is Unicode's White_Space. PCRE2's also has U+180E, which left that set in Unicode 6.3.
std::string with_unicode_spaces(const std::string& regex) {
  std::string result;
  for (size_t i = 0; i < regex.size(); ++i) {
    const std::string unit = regex[i] == '\\' ? regex.substr(i++, 2) : regex.substr(i, 1);
    result += unit == "\\s" ? "\\p{White_Space}" : unit == "\\S" ? "\\P{White_Space}" : unit;
  }
  return result;
}

// Of the character that starts with this byte, or 0 if none does.
size_t encoded_length(uint8_t first) {
  if (first < 0x80) return 1;
  if (first < 0xc2 || first > 0xf4) return 0;
  return first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
}

// The second byte's range rules out overlong forms, surrogates, and what lies past U+10FFFF.
bool continues(std::string_view start, uint8_t next) {
  const uint8_t first = start.size() == 1 ? start.front() : 0;
  const uint8_t lowest = first == 0xe0 ? 0xa0 : first == 0xf0 ? 0x90 : 0x80;
  const uint8_t highest = first == 0xed ? 0x9f : first == 0xf4 ? 0x8f : 0xbf;
  return lowest <= next && next <= highest;
}

}  // namespace

std::u32string code_points(std::string_view text) {
  std::u32string points;
  while (!text.empty()) {
    int32_t point = 0;
    const auto length = utf8proc_iterate(bytes_of(text), std::ssize(text), &point);
    if (length < 0) throw std::runtime_error("the text is not UTF-8");
    points.push_back(point);
    text.remove_prefix(length);
  }
  return points;
}

std::string to_nfc(std::string_view text) {
  if (text.empty()) return "";
  uint8_t* composed = nullptr;
  const auto length = utf8proc_map(bytes_of(text), std::ssize(text), &composed,
                                   static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE));
  const std::unique_ptr<void, void (*)(void*)> owner(composed, std::free);
  if (length < 0)
    throw std::runtime_error(std::string("the text cannot be normalized: ") + utf8proc_errmsg(length));
  return {composed, composed + length};
}

std::string to_utf8(char32_t code_point) {
  std::array<uint8_t, 4> bytes{};
  return {bytes.data(), bytes.data() + utf8proc_encode_char(static_cast<int32_t>(code_point), bytes.data())};
}

Pattern::Pattern(const std::string& regex) {
  const std::string adapted = with_unicode_spaces(regex);
  int error = 0;
  size_t offset = 0;
  code_.reset(
      pcre2_compile(bytes_of(adapted), adapted.size(), PCRE2_UTF | PCRE2_UCP, &error, &offset, nullptr),
      pcre2_code_free);
  if (code_ == nullptr)
    throw std::runtime_error("the tokenizer's pattern is not valid: " + describe_pcre2_error(error));
}

void Pattern::split(std::string_view text, std::vector<std::string_view>& pieces) const {
  const std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> match(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  for (size_t done = 0; done < text.size();) {
    const int result = pcre2_match(code_.get(), bytes_of(text), text.size(), done,
                                   PCRE2_NOTEMPTY | PCRE2_NO_UTF_CHECK, match.get(), nullptr);
    if (result == PCRE2_ERROR_NOMATCH) return pieces.push_back(text.substr(done));
    if (result < 0)
      throw std::runtime_error("the tokenizer's pattern failed: " + describe_pcre2_error(result));
    const size_t* bounds = pcre2_get_ovector_pointer(match.get());
    if (bounds[0] > done) pieces.push_back(text.substr(done, bounds[0] - done));
    pieces.push_back(text.substr(bounds[0], bounds[1] - bounds[0]));
    done = bounds[1];
  }
}

std::string TextStream::add(std::string_view bytes) {
  std::string text;
  for (const char byte : bytes) {
    if (!pending_.empty() && !continues(pending_, byte)) text += finish();
    pending_ += byte;
    const size_t length = encoded_length(pending_.front());
    if (length == 0) text += finish();
    if (length == pending_.size()) text += std::exchange(pending_, "");
  }
  return text;
}

std::string TextStream::finish() {
  return std::string(std::exchange(pending_, "").empty() ? "" : kReplacement);
}

}  // namespace models
