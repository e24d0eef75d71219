#include "runtime/json.h"

#include <absl/strings/str_format.h>

namespace plait::runtime {

std::string json_string(const std::string& text) {
  std::string quoted = "\"";
  for (const char letter : text) {
    const bool is_special = letter == '"' || letter == '\\' || (letter >= 0 && letter < ' ');
    quoted += is_special ? absl::StrFormat("\\u%04x", letter) : std::string(1, letter);
  }
  return quoted + '"';
}

}  // namespace plait::runtime
