// Reads the words, numbers and index expressions of one line of IR text. Every failure is a ParseError.
#pragma once

#include <charconv>
#include <optional>
#include <string_view>

#include "ir/expr.h"

namespace plait::ir {

// Empty unless the whole text is one number that fits.
template <class Number, class... Base>
std::optional<Number> parse_number(std::string_view text, Base... base) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base...);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

class LineReader {
 public:
  LineReader(std::string_view text, int line);

  [[noreturn]] void fail(std::string_view message) const;
  [[noreturn]] void fail_expecting(std::string_view expected) const;

  bool at_end() const { return rest_.empty(); }
  void expect_end() const;
  // A token is a whole word or some punctuation.
  bool accept(std::string_view token);
  void expect(std::string_view token);

  // Letters, digits and underscores. `what` names it in an error.
  std::string_view word(std::string_view what);
  // Everything up to the next space.
  std::string_view field();
  // Not negative, and less than the largest int.
  int small_number();

  Expr expr();
  // "[a, b, c]"
  Exprs expr_list();
  // "a >= b && c < d"
  Conditions conditions();

 private:
  std::string_view peek_word() const;
  std::string_view take(size_t length);
  Expr term();
  Expr factor();
  Expr leaf();
  Expr comparison();

  std::string_view rest_;  // never starts with a space
  int line_;
  int nesting_ = 0;
};

}  // namespace plait::ir
