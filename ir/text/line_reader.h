// Reads the words, numbers and index expressions of IR text, a line at a time. Every failure is a ParseError.
#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>

#include <absl/container/flat_hash_map.h>

#include "ir/algebra/checked_arithmetic.h"
#include "ir/algebra/expr.h"
#include "ir/literal.h"
#include "ir/text/parse_error.h"

namespace plait::ir {

// Empty unless the whole text is one number that fits.
template <class Number, class... Base>
std::optional<Number> parse_number(std::string_view text, Base... base) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base...);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

// In single quotes, escaped, and cut short if it is long.
std::string excerpt(std::string_view text);

// The number of the size that is written t0, t1, ..., if the word is one of those.
std::optional<int> counter_called(std::string_view word);

class LineReader {
 public:
  using SizeIds = absl::flat_hash_map<std::string, int>;

  // Without `sizes`, they are called n0, n1, ... and need no declaration.
  explicit LineReader(std::string_view text, const SizeIds* sizes = nullptr);

  // Goes to the next line that has more than a comment. If there is none, it stays at the end of the text.
  bool next_line();

  // Of the next token.
  TextPlace place() const;
  [[noreturn]] void fail(std::string_view problem) const { throw ParseError(place(), problem); }
  [[noreturn]] void fail_expecting(std::string_view expected) const;

  bool at_end() const { return rest_.empty(); }
  void expect_end() const;
  // A token is a whole word or some punctuation.
  bool accept(std::string_view token);
  void expect(std::string_view token);

  // Letters, digits and underscores. `what` names it in an error.
  std::string_view word(std::string_view what);
  // Everything up to the next space, comma, closing bracket or comment.
  std::string_view field();
  // In double quotes, with C's escapes.
  std::string string();

  bool at_number() const;
  int64_t number_up_to(int64_t most);
  // Not negative, and less than the largest int.
  int small_number();
  Literal literal(DType dtype);

  // In expressions these counters hide the sizes of their names, which are then written $t0, $t1, ...
  void set_counters(VariableSet counters) { counters_ = counters; }
  Expr expr();
  // "[a, b, c]"
  Exprs expr_list();
  // "a >= b && c < d"
  Conditions conditions();

  CheckedArithmetic& arithmetic() { return arithmetic_; }

 private:
  std::string_view peek_word() const;
  std::string_view take(size_t length);
  Expr sum();
  Expr term();
  Expr factor();
  Expr leaf();
  void add_comparison(Conditions& conditions);

  std::string_view unread_;
  std::string_view line_;
  std::string_view rest_;  // of the line. It starts with no space and no comment
  int line_number_ = 0;
  int nesting_ = 0;
  const SizeIds* sizes_;
  VariableSet counters_;
  CheckedArithmetic arithmetic_;
};

}  // namespace plait::ir
