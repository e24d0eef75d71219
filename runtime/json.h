// Any bytes as a JSON string.
#pragma once

#include <string>

namespace plait::runtime {

// With its quotes. What is not UTF-8 becomes U+FFFD.
std::string json_string(const std::string& text);

}  // namespace plait::runtime
