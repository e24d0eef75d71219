// Cuts a template into tokens, and drops its comments and the white space that Jinja drops.
#pragma once

#include <string>
#include <vector>

namespace models::jinja {

struct Token {
  enum class Type {
    kText,  // what lies outside the tags
    kName,
    kNumber,
    kString,  // with its escapes resolved
    kSign,    // an operator, a bracket, or one of {{ }} {% %}
    kEnd,
  };
  Type type;
  std::string text;
  int line;
};

// With trim_blocks and lstrip_blocks, as transformers has them. The last token is a kEnd.
std::vector<Token> tokenize(const std::string& source);

}  // namespace models::jinja
