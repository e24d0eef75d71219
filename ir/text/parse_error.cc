#include "ir/text/parse_error.h"

#include <algorithm>
#include <string>

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>

namespace plait::ir {
namespace {

constexpr size_t kShownBefore = 80;
constexpr size_t kShownAfter = 40;

// In UTF-8.
bool continues_a_character(char byte) { return (static_cast<unsigned char>(byte) & 0xc0) == 0x80; }

size_t start_of_character(std::string_view text, size_t offset) {
  while (offset > 0 && offset < text.size() && continues_a_character(text[offset])) --offset;
  return offset;
}

std::string message(const TextPlace& place, std::string_view problem) {
  const std::string_view line = place.line_text;
  const std::string_view before = line.substr(0, place.offset);
  const size_t column = 1 + before.size() - std::ranges::count_if(before, continues_a_character);

  const size_t begin = start_of_character(line, before.size() - std::min(before.size(), kShownBefore));
  const size_t end = start_of_character(line, std::min(line.size(), before.size() + kShownAfter));
  std::string shown = begin > 0 ? "..." : "";
  std::string margin(shown.size(), ' ');
  for (size_t offset = begin; offset < end; ++offset) {
    const char byte = line[offset];
    // A control character could act on the terminal.
    shown += absl::ascii_iscntrl(byte) && byte != '\t' ? '?' : byte;
    if (offset < before.size() && !continues_a_character(byte)) margin += byte == '\t' ? '\t' : ' ';
  }
  return absl::StrCat("line ", place.line, ", column ", column, ": ", std::string(problem), "\n  ", shown,
                      end < line.size() ? "..." : "", "\n  ", margin, "^");
}

}  // namespace

ParseError::ParseError(const TextPlace& place, std::string_view problem)
    : std::runtime_error(message(place, problem)) {}

}  // namespace plait::ir
