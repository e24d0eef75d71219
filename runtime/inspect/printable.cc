#include "runtime/inspect/printable.h"

#include <array>
#include <bit>
#include <cstdint>

#include <absl/strings/str_format.h>

namespace plait::runtime {
namespace {

// Of the first character, or 0 if that is malformed or a control.
size_t printable_length(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text.front());
  if (lead < 0x80) return lead == '\t' || (lead >= 0x20 && lead != 0x7f) ? 1 : 0;
  const size_t length = std::countl_one(lead);
  if (length < 2 || length > 4 || length > text.size()) return 0;
  uint32_t code = lead & (0x7f >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xc0) != 0x80) return 0;
    code = code << 6 | (byte & 0x3f);
  }
  // By length. Below these are overlong forms, and the second set of controls.
  constexpr std::array<uint32_t, 5> kLeast = {0, 0, 0xa0, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  const bool is_refused_by_xml = code == 0xfffe || code == 0xffff;
  return code < kLeast[length] || code > 0x10ffff || is_surrogate || is_refused_by_xml ? 0 : length;
}

}  // namespace

std::string printable(std::string_view text, size_t limit) {
  std::string result;
  for (size_t at = 0; at < text.size();) {
    if (at >= limit) return result + "\u2026";
    const size_t length = printable_length(text.substr(at));
    result += length == 0 ? "\ufffd" : text.substr(at, length);
    at += length == 0 ? 1 : length;
  }
  return result;
}

std::string json_string(std::string_view text) {
  std::string json = "\"";
  for (const char letter : text) {
    if (letter == '\n') {
      json += "\\n";
    } else if (letter == '"' || letter == '\\' || letter == '<' || static_cast<unsigned char>(letter) < ' ') {
      absl::StrAppendFormat(&json, "\\u%04x", static_cast<int>(letter));
    } else {
      json += letter;
    }
  }
  return json + "\"";
}

}  // namespace plait::runtime
