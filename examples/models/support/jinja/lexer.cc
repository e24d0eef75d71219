#include "examples/models/support/jinja/lexer.h"

#include <algorithm>
#include <charconv>

#include "examples/models/support/jinja/error.h"
#include "examples/models/support/jinja/strings.h"
#include "examples/models/support/unicode.h"

namespace models::jinja {
namespace {

using Type = Token::Type;
constexpr size_t kNowhere = std::string_view::npos;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_in_name(char c) {
  return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

// Every line ends with \n, except the last.
std::string normalize_newlines(const std::string& source) {
  std::string text = join(split(source, "\r\n"), "\n");
  std::ranges::replace(text, '\r', '\n');
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

class Lexer {
 public:
  explicit Lexer(const std::string& source) : source_(normalize_newlines(source)), rest_(source_) {}

  std::vector<Token> run() {
    while (!rest_.empty()) {
      const size_t tag = std::min({rest_.find("{{"), rest_.find("{%"), rest_.find("{#")});
      if (tag == kNowhere) {
        add(Type::kText, take(rest_.size()));
      } else {
        read_text_and_tag(tag);
      }
    }
    add(Type::kEnd, "the end");
    return std::move(tokens_);
  }

 private:
  void add(Type type, std::string_view text) { tokens_.push_back({type, std::string(text), line_}); }

  std::string_view take(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    line_ += static_cast<int>(std::ranges::count(taken, '\n'));
    return taken;
  }
  bool skip(std::string_view prefix) { return rest_.starts_with(prefix) && !take(prefix.size()).empty(); }
  void skip_white_space() { take(rest_.size() - lstrip(rest_).size()); }

  void read_text_and_tag(size_t text_length) {
    const bool starts_line = rest_.size() == source_.size() || rest_.data()[-1] == '\n';
    std::string_view text = take(text_length);
    const std::string_view opening = take(2);
    if (skip("-")) {
      text = rstrip(text);
    } else if (!skip("+") && opening != "{{") {  // The indentation of a statement or a comment goes.
      const size_t last_line = text.rfind('\n') + 1;
      if ((last_line > 0 || starts_line) && lstrip(text.substr(last_line)).empty())
        text = text.substr(0, last_line);
    }
    if (!text.empty()) add(Type::kText, text);
    if (opening == "{#") return skip_comment();
    add(Type::kSign, opening);
    read_tag(opening == "{{" ? "}}" : "%}");
  }

  void skip_comment() {
    const size_t end = rest_.find("#}");
    if (end == kNowhere) fail("a comment has no end", line_);
    take(end > 0 ? end - 1 : 0);
    if (skip_closing("#}")) return;
    take(1);
    skip_closing("#}");
  }

  // A minus before it drops all white space that follows. A statement or a comment drops one newline, unless
  // it ends with a plus.
  bool skip_closing(const std::string& closing) {
    if (skip("-" + closing)) {
      skip_white_space();
      return true;
    }
    if (closing == "}}") return skip(closing);
    return skip("+" + closing) || skip(closing + "\n") || skip(closing);
  }

  void read_tag(const std::string& closing) {
    int open_braces = 0;  // inside a dict, }} does not end the tag
    for (skip_white_space(); open_braces > 0 || !skip_closing(closing); skip_white_space()) {
      if (rest_.empty()) fail("a tag has no " + closing, line_);
      const char first = rest_.front();
      if (is_in_name(first)) {
        read_word();
      } else if (first == '\'' || first == '"') {
        read_string();
      } else {
        open_braces += (first == '{') - (first == '}');
        read_sign();
      }
    }
    add(Type::kSign, closing);
  }

  void read_word() {
    const bool is_number = is_digit(rest_.front());
    const auto is_point = [&](size_t at) {
      return is_number && rest_[at] == '.' && at + 1 < rest_.size() && is_digit(rest_[at + 1]);
    };
    size_t length = 0;
    while (length < rest_.size() && (is_in_name(rest_[length]) || is_point(length))) ++length;
    add(is_number ? Type::kNumber : Type::kName, take(length));
  }

  void read_sign() {
    for (const char* pair : {"==", "!=", "<=", ">=", "//", "**"}) {
      if (skip(pair)) return add(Type::kSign, pair);
    }
    if (std::string_view("+-*/%~|.,:=<>()[]{}").find(rest_.front()) == kNowhere)
      fail("unexpected '" + characters(rest_.substr(0, 4)).front() + "'", line_);
    add(Type::kSign, take(1));
  }

  void read_string() {
    const std::string_view quote = take(1);
    std::string text;
    while (!skip(quote)) {
      if (rest_.size() < 2) fail("a string has no end", line_);
      text += skip("\\") ? read_escape() : std::string(take(1));
    }
    add(Type::kString, text);
  }

  std::string read_escape() {
    constexpr std::string_view kLetters = "abfnrtv\\'\"", kMeanings = "\a\b\f\n\r\t\v\\'\"";
    const char letter = take(1).front();
    if (const size_t at = kLetters.find(letter); at != kNowhere) return {kMeanings[at]};
    if (letter == '\n') return "";
    if (letter == 'x' || letter == 'u' || letter == 'U')
      return read_code_point(letter == 'x' ? 2 : letter == 'u' ? 4 : 8);
    if (is_digit(letter) || letter == 'N' || (letter & 0x80) != 0) refuse("this escape in a string", line_);
    return {'\\', letter};
  }

  std::string read_code_point(size_t length) {
    const std::string_view digits = take(length);
    uint32_t point = 0;
    const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), point, 16).ptr;
    if (end != digits.data() + length || point > 0x10ffff || (point >= 0xd800 && point <= 0xdfff))
      fail("an escape names no character", line_);
    return to_utf8(point);
  }

  std::string source_;
  std::string_view rest_;
  int line_ = 1;
  std::vector<Token> tokens_;
};

}  // namespace

std::vector<Token> tokenize(const std::string& source) { return Lexer(source).run(); }

}  // namespace models::jinja
