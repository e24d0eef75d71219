#include "ir/text/line_reader.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>

namespace plait::ir {
namespace {

constexpr std::string_view kSpaces = " \t\f\v";
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
constexpr size_t kMaxTextBytes = std::numeric_limits<int>::max();  // so that lines can be counted
// A level of an expression is printed in up to two pairs of parentheses.
constexpr int kMaxParentheses = 2 * kMaxExprDepth + 1;

bool is_word_character(char c) { return absl::ascii_isalnum(c) || c == '_'; }
bool ends_a_line(char c) { return c == '\n' || c == '\r'; }
bool ends_a_field(char c) { return absl::ascii_isspace(c) || c == ',' || c == ']' || c == '#'; }

std::optional<Literal> parse_float(std::string_view text, DType dtype) {
  constexpr std::string_view kNanPrefix = "nan(0x";
  if (text.starts_with(kNanPrefix) && text.ends_with(')')) {
    const auto bits =
        parse_number<uint64_t>(text.substr(kNanPrefix.size(), text.size() - kNanPrefix.size() - 1), 16);
    const Literal nan{dtype, bits.value_or(0)};
    const bool fits = std::cmp_less_equal(std::bit_width(nan.bits), bit_size(dtype));
    return fits && std::isnan(nan.to_double()) ? std::optional(nan) : std::nullopt;
  }
  // Reading an f32 as a double would round it twice.
  const std::optional<double> value =
      dtype == DType::f32 ? std::optional<double>(parse_number<float>(text)) : parse_number<double>(text);
  if (!value) return std::nullopt;
  const Literal literal = Literal::from_double(*value, dtype);
  const bool is_kept = std::isinf(*value) ? std::isinf(literal.to_double())
                                          : std::isnan(*value) || std::isfinite(literal.to_double());
  return is_kept ? std::optional(literal) : std::nullopt;
}

std::optional<Literal> parse_literal(std::string_view text, DType dtype) {
  if (is_float(part_dtype(dtype))) {
    const std::optional<Literal> number = parse_float(text, part_dtype(dtype));
    return number ? std::optional(Literal{dtype, number->bits}) : std::nullopt;
  }
  // An integer or a boolean has one spelling, so a wrong or overflowing one does not print back.
  const Literal literal =
      text.starts_with('-')
          ? Literal::from_int(parse_number<int64_t>(text).value_or(0), dtype)
          : Literal::from_uint(parse_number<uint64_t>(text).value_or(text == "true" ? 1 : 0), dtype);
  return to_string(literal) == text ? std::optional(literal) : std::nullopt;
}

// The k of "i3" or "n3", or else -1.
int number_after(char letter, std::string_view word) {
  return word.starts_with(letter) ? parse_number<int>(word.substr(1)).value_or(-1) : -1;
}

}  // namespace

std::string excerpt(std::string_view text) {
  constexpr size_t kLongest = 40;
  return absl::StrCat("'", absl::CHexEscape(std::string(text.substr(0, kLongest))),
                      text.size() > kLongest ? "...'" : "'");
}

std::optional<int> counter_called(std::string_view word) {
  const int number = number_after('t', word);
  return number >= 0 && number < kMaxVariables ? std::optional(kFirstCounter + number) : std::nullopt;
}

LineReader::LineReader(std::string_view text, const SizeIds* sizes) : unread_(text), sizes_(sizes) {
  if (text.size() > kMaxTextBytes) fail("the text is 2 GiB or longer");
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
    fail("the text is UTF-16: save it as UTF-8");
  if (text.starts_with(kByteOrderMark)) unread_.remove_prefix(kByteOrderMark.size());
}

bool LineReader::next_line() {
  while (!unread_.empty()) {
    rest_ = line_ = {unread_.begin(), std::ranges::find_if(unread_, ends_a_line)};
    unread_.remove_prefix(line_.size());
    unread_.remove_prefix(std::min<size_t>(unread_.starts_with("\r\n") ? 2 : 1, unread_.size()));
    ++line_number_;
    take(0);
    if (at_end()) continue;
    arithmetic_.allow_for_text(line_.size());
    return true;
  }
  return false;
}

TextPlace LineReader::place() const {
  return {line_, std::max(line_number_, 1), static_cast<size_t>(rest_.data() - line_.data())};
}

void LineReader::fail_expecting(std::string_view expected) const {
  const std::string found = at_end() ? "the end of the line"
                            : !absl::ascii_isascii(rest_.front())
                                ? "a character that is not ASCII"
                                : excerpt(rest_.substr(0, std::max<size_t>(peek_word().size(), 1)));
  fail(absl::StrCat("expected ", std::string(expected), ", found ", found));
}

std::string_view LineReader::peek_word() const {
  return {rest_.begin(), std::ranges::find_if_not(rest_, is_word_character)};
}

std::string_view LineReader::take(size_t length) {
  const std::string_view taken = rest_.substr(0, length);
  rest_.remove_prefix(std::min(rest_.find_first_not_of(kSpaces, taken.size()), rest_.size()));
  if (rest_.starts_with('#')) rest_ = rest_.substr(0, 0);
  return taken;
}

void LineReader::expect_end() const {
  if (!at_end()) fail_expecting("the end of the line");
}

bool LineReader::accept(std::string_view token) {
  const bool found = rest_.starts_with(token) && (!is_word_character(token.front()) || peek_word() == token);
  if (found) take(token.size());
  return found;
}

void LineReader::expect(std::string_view token) {
  if (!accept(token)) fail_expecting(absl::StrCat("'", std::string(token), "'"));
}

std::string_view LineReader::word(std::string_view what) {
  if (peek_word().empty()) fail_expecting(what);
  return take(peek_word().size());
}

std::string_view LineReader::field() {
  return take(std::ranges::find_if(rest_, ends_a_field) - rest_.begin());
}

std::string LineReader::string() {
  if (!rest_.starts_with('"')) fail_expecting("a string in double quotes");
  size_t end = 1;
  while (end < rest_.size() && rest_[end] != '"') end += rest_[end] == '\\' ? 2 : 1;
  if (end >= rest_.size()) fail("the string does not end on its line");
  std::string text;
  if (!absl::CUnescape({rest_.data() + 1, end - 1}, &text))
    fail(R"(the string has an unknown escape: a backslash is written \\)");
  take(end + 1);
  return text;
}

bool LineReader::at_number() const { return !at_end() && absl::ascii_isdigit(rest_.front()); }

int64_t LineReader::number_up_to(int64_t most) {
  const std::optional<int64_t> number = parse_number<int64_t>(peek_word());
  if (!number || *number > most)
    fail_expecting(at_number() ? absl::StrCat("a number up to ", most) : "a number");
  take(peek_word().size());
  return *number;
}

int LineReader::small_number() { return static_cast<int>(number_up_to(std::numeric_limits<int>::max() - 1)); }

Literal LineReader::literal(DType dtype) {
  if (at_end() || ends_a_field(rest_.front())) fail_expecting("a value");
  const TextPlace start = place();
  const std::string_view text = field();
  const std::optional<Literal> literal = parse_literal(text, dtype);
  if (!literal)
    throw ParseError(start, absl::StrCat(excerpt(text), " is not a value of ", std::string(name(dtype))));
  return *literal;
}

Expr LineReader::expr() {
  const TextPlace start = place();
  try {
    return sum();
  } catch (const CheckedArithmetic::Excess& excess) {
    throw ParseError(start, excess.what());
  }
}

Expr LineReader::sum() {
  if (++nesting_ > kMaxParentheses) fail("the expression nests too deeply");
  std::vector<Expr> addends = {term()};
  while (true) {
    const bool adds = accept("+");
    if (!adds && !accept("-")) break;
    addends.push_back(arithmetic_.multiply(term(), adds ? 1 : -1));
  }
  --nesting_;
  return arithmetic_.sum(addends);
}

Expr LineReader::term() {
  Expr value = factor();
  while (true) {
    if (accept("*")) {
      value = arithmetic_.multiply(value, factor());
      continue;
    }
    const bool divides = accept("/");
    if (!divides && !accept("%")) return value;
    const TextPlace start = place();
    const Expr divisor = factor();
    if (divisor.as_constant().value_or(1) <= 0) throw ParseError(start, "a divisor must be positive");
    value = arithmetic_.apply(divides ? Atom::Kind::floor_div : Atom::Kind::mod, value, divisor);
  }
}

Expr LineReader::factor() {
  int64_t sign = 1;
  while (accept("-")) sign = -sign;
  if (accept("(")) {
    const Expr inner = sum();
    expect(")");
    return arithmetic_.multiply(inner, sign);
  }
  const bool is_min = accept("min");
  if (!is_min && !accept("max")) return arithmetic_.multiply(leaf(), sign);
  expect("(");
  const Expr left = sum();
  expect(",");
  const Expr right = sum();
  expect(")");
  return arithmetic_.multiply(arithmetic_.apply(is_min ? Atom::Kind::min : Atom::Kind::max, left, right),
                              sign);
}

Expr LineReader::leaf() {
  if (at_number()) return number_up_to(std::numeric_limits<int64_t>::max());
  const bool is_size = sizes_ != nullptr && accept("$");
  const std::string_view text = peek_word();
  const std::optional<int> counter = is_size ? std::nullopt : counter_called(text);
  Expr value;
  if (counter && counters_.contains(*counter - kFirstCounter)) {
    value = Expr::size(*counter);
  } else if (const int axis = number_after('i', text); axis >= 0 && axis < kMaxVariables) {
    value = Expr::variable(axis);
  } else if (sizes_ != nullptr && !text.empty() && axis < 0) {
    const auto size = sizes_->find(std::string(text));
    if (size == sizes_->end())
      fail(absl::StrCat(excerpt(text), " is not declared above by a 'size' statement"));
    value = Expr::size(size->second);
  } else if (const int size = number_after('n', text); size >= 0 && size < kFirstCounter) {
    value = Expr::size(size);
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

void LineReader::add_comparison(Conditions& conditions) {
  const Expr left = sum();
  const auto add = [&](const Expr& larger, const Expr& smaller, int margin) {
    conditions.push_back(arithmetic_.add(arithmetic_.subtract(larger, smaller), -margin));
  };
  if (accept(">=")) return add(left, sum(), 0);
  if (accept("<=")) return add(sum(), left, 0);
  if (accept(">")) return add(left, sum(), 1);
  if (accept("<")) return add(sum(), left, 1);
  if (!accept("==")) fail_expecting("a comparison");
  const Expr right = sum();
  add(left, right, 0);
  add(right, left, 0);
}

Conditions LineReader::conditions() {
  const TextPlace start = place();
  try {
    Conditions all;
    add_comparison(all);
    while (accept("&&")) add_comparison(all);
    return all;
  } catch (const CheckedArithmetic::Excess& excess) {
    throw ParseError(start, excess.what());
  }
}

}  // namespace plait::ir
