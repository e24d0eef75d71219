// Python's operations on strings, over UTF-8.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace models::jinja {

// One string for each code point.
std::vector<std::string> characters(std::string_view text);

// They remove the characters of `unwanted`, or else what Python takes for white space.
std::string_view lstrip(std::string_view text, const std::optional<std::string>& unwanted = {});
std::string_view rstrip(std::string_view text, const std::optional<std::string>& unwanted = {});

// The separator is not empty.
std::vector<std::string> split(std::string_view text, std::string_view separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator);

}  // namespace models::jinja
