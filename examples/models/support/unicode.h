// What a tokenizer needs to know of Unicode, by PCRE2 and utf8proc.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

struct pcre2_real_code_8;

namespace models {

// Both throw unless the text is UTF-8.
std::u32string code_points(std::string_view text);
std::string to_nfc(std::string_view text);

std::string to_utf8(char32_t code_point);

class Pattern {
 public:
  // In the dialect of tokenizer.json.
  explicit Pattern(const std::string& regex);
  // Appends the matches, and the stretches between them, in order. The text is UTF-8.
  void split(std::string_view text, std::vector<std::string_view>& pieces) const;

 private:
  std::shared_ptr<pcre2_real_code_8> code_;
};

// A token may end inside a character. This holds such bytes back, so that what it gives is always UTF-8.
class TextStream {
 public:
  // What is complete now. Bytes that can be part of no character become U+FFFD.
  std::string add(std::string_view bytes);
  std::string finish();

 private:
  std::string pending_;
};

}  // namespace models
