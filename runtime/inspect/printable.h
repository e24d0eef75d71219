// Makes bytes from outside fit to show.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace plait::runtime {

// Valid UTF-8 on one line. Each invalid byte, and each control character but a tab, becomes U+FFFD. What
// follows the first `limit` bytes becomes an ellipsis.
std::string printable(std::string_view text, size_t limit = 512);

// Printable text, or lines of it, with its quotes. It is safe inside an HTML script element too.
std::string json_string(std::string_view text);

}  // namespace plait::runtime
