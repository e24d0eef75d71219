#include "examples/models/support/jinja/strings.h"

#include <algorithm>

namespace models::jinja {
namespace {

constexpr std::string_view kWhiteSpace =
    " \t\n\v\f\r\x1c\x1d\x1e\x1f\u0085\u00a0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008"
    "\u2009\u200a\u2028\u2029\u202f\u205f\u3000";

bool continues_character(char byte) { return (byte & 0xc0) == 0x80; }

std::string_view first_character(std::string_view text) {
  return {text.begin(), std::find_if_not(text.begin() + 1, text.end(), continues_character)};
}

std::string_view last_character(std::string_view text) {
  size_t start = text.size() - 1;
  while (start > 0 && continues_character(text[start])) --start;
  return text.substr(start);
}

// In UTF-8, the bytes of one character never match inside or across others.
bool is_among(std::string_view character, const std::optional<std::string>& set) {
  return (set ? std::string_view(*set) : kWhiteSpace).find(character) != std::string_view::npos;
}

}  // namespace

std::vector<std::string> characters(std::string_view text) {
  std::vector<std::string> all;
  while (!text.empty()) text.remove_prefix(all.emplace_back(first_character(text)).size());
  return all;
}

std::string_view lstrip(std::string_view text, const std::optional<std::string>& unwanted) {
  while (!text.empty() && is_among(first_character(text), unwanted))
    text.remove_prefix(first_character(text).size());
  return text;
}

std::string_view rstrip(std::string_view text, const std::optional<std::string>& unwanted) {
  while (!text.empty() && is_among(last_character(text), unwanted))
    text.remove_suffix(last_character(text).size());
  return text;
}

std::vector<std::string> split(std::string_view text, std::string_view separator) {
  std::vector<std::string> parts;
  for (size_t at = 0; (at = text.find(separator)) != std::string_view::npos;) {
    parts.emplace_back(text.substr(0, at));
    text.remove_prefix(at + separator.size());
  }
  parts.emplace_back(text);
  return parts;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (size_t i = 0; i < parts.size(); ++i) text.append(i == 0 ? "" : separator).append(parts[i]);
  return text;
}

}  // namespace models::jinja
