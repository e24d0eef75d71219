#include "ir/line_reader.h"

#include <algorithm>
#include <limits>
#include <string>

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>

#include "ir/graph_parser.h"

namespace plait::ir {
namespace {

constexpr std::string_view kSpaces = " \t\r";
// Every function on an Expr recurses over its nesting, so text must not choose that freely.
constexpr int kMaxNesting = 500;
constexpr int kMaxComplexity = 10'000;

bool is_word_character(char c) { return absl::ascii_isalnum(c) || c == '_'; }

std::string quoted(std::string_view text) { return absl::StrCat("'", std::string(text), "'"); }

}  // namespace

LineReader::LineReader(std::string_view text, int line) : rest_(text.substr(0, text.find('#'))), line_(line) {
  take(0);
}

void LineReader::fail(std::string_view message) const { throw ParseError(line_, message); }

void LineReader::fail_expecting(std::string_view expected) const {
  const std::string found =
      at_end() ? "the end of the line" : quoted(rest_.substr(0, std::max<size_t>(peek_word().size(), 1)));
  fail(absl::StrCat("expected ", std::string(expected), ", found ", found));
}

std::string_view LineReader::peek_word() const {
  return {rest_.begin(), std::ranges::find_if_not(rest_, is_word_character)};
}

std::string_view LineReader::take(size_t length) {
  const std::string_view taken = rest_.substr(0, length);
  rest_.remove_prefix(std::min(rest_.find_first_not_of(kSpaces, taken.size()), rest_.size()));
  return taken;
}

void LineReader::expect_end() const {
  if (!at_end()) fail_expecting("the end of the line");
}

bool LineReader::accept(std::string_view token) {
  const bool found = is_word_character(token.front()) ? peek_word() == token : rest_.starts_with(token);
  if (found) take(token.size());
  return found;
}

void LineReader::expect(std::string_view token) {
  if (!accept(token)) fail_expecting(quoted(token));
}

std::string_view LineReader::word(std::string_view what) {
  if (peek_word().empty()) fail_expecting(what);
  return take(peek_word().size());
}

std::string_view LineReader::field() { return take(rest_.find_first_of(kSpaces)); }

int LineReader::small_number() {
  const std::optional<int> number = parse_number<int>(peek_word());
  if (!number || *number == std::numeric_limits<int>::max()) fail_expecting("a small number");
  take(peek_word().size());
  return *number;
}

Expr LineReader::expr() {
  if (++nesting_ > kMaxNesting) fail("the expression nests too deeply");
  Expr total = term();
  while (true) {
    if (accept("+")) {
      total = total + term();
    } else if (accept("-")) {
      total = total - term();
    } else {
      --nesting_;
      return total;
    }
  }
}

Expr LineReader::term() {
  Expr value = factor();
  while (true) {
    if (value.complexity() > kMaxComplexity) fail("the expression is too large");
    if (accept("*")) {
      value = value * factor();
      continue;
    }
    const bool divides = accept("/");
    if (!divides && !accept("%")) return value;
    const Expr divisor = factor();
    if (divisor.as_constant().value_or(1) <= 0) fail("a divisor must be positive");
    value = divides ? floor_div(value, divisor) : mod(value, divisor);
  }
}

Expr LineReader::factor() {
  int64_t sign = 1;
  while (accept("-")) sign = -sign;
  if (accept("(")) {
    const Expr inner = expr();
    expect(")");
    return inner * sign;
  }
  const bool is_min = accept("min");
  if (!is_min && !accept("max")) return leaf() * sign;
  expect("(");
  const Expr left = expr();
  expect(",");
  const Expr right = expr();
  expect(")");
  return (is_min ? min(left, right) : max(left, right)) * sign;
}

Expr LineReader::leaf() {
  const std::string_view text = peek_word();
  const int id = text.empty() ? -1 : parse_number<int>(text.substr(1)).value_or(-1);
  const std::optional<uint64_t> number = parse_number<uint64_t>(text);
  Expr value;
  if (number && *number <= uint64_t{1} << 63) {  // the magnitude of the lowest int64_t
    value = static_cast<int64_t>(*number);
  } else if (text.starts_with('i') && id >= 0 && id < kMaxVariables) {
    value = Expr::variable(id);
  } else if (text.starts_with('n') && id >= 0 && id < std::numeric_limits<int>::max()) {
    value = Expr::size(id);
  } else {
    fail_expecting("an expression");
  }
  take(text.size());
  return value;
}

Exprs LineReader::expr_list() {
  Exprs list;
  expect("[");
  if (accept("]")) return list;
  list.push_back(expr());
  while (accept(",")) list.push_back(expr());
  expect("]");
  return list;
}

Expr LineReader::comparison() {
  const Expr left = expr();
  if (accept(">=")) return left - expr();
  if (accept("<=")) return expr() - left;
  if (accept(">")) return left - expr() - 1;
  if (accept("<")) return expr() - left - 1;
  fail_expecting("a comparison");
}

Conditions LineReader::conditions() {
  Conditions all = {comparison()};
  while (accept("&&")) all.push_back(comparison());
  return all;
}

}  // namespace plait::ir
