#include "frontend/io/number_format.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>

namespace plait::detail {
namespace {

using ir::Literal;

constexpr int kMostDecimals = 8;
constexpr double kSmallestPositional = 1e-4;
constexpr double kWidestPositionalRatio = 1e3;

// From here on, positional notation would show more digits than the dtype has.
double positional_limit(ir::DType dtype) {
  if (dtype == ir::DType::f64) return 1e16;
  return dtype == ir::DType::f32 ? 1e6 : 1e3;
}

// A finite number as text: -12.5e+07 is {"-12", "5", "e+07"}.
struct Parts {
  std::string whole;
  std::string fraction;
  std::string exponent;
};

std::string print(double value, std::chars_format notation, int decimals) {
  std::array<char, 64> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value, notation, decimals).ptr};
}

Parts split(const std::string& text) {
  const size_t exponent = std::min(text.find('e'), text.size());
  const size_t point = std::min(text.find('.'), exponent);
  const size_t fraction = std::min(point + 1, exponent);
  return {text.substr(0, point), text.substr(fraction, exponent - fraction), text.substr(exponent)};
}

// The fewest digits that read back as the element, but no more than `most` after the point.
Parts shortest(Literal element, std::chars_format notation, int most) {
  for (int decimals = 0;; ++decimals) {
    const std::string text = print(element.to_double(), notation, decimals);
    double read = 0;
    std::from_chars(text.data(), text.data() + text.size(), read);
    if (decimals < most && Literal::from_double(read, element.dtype) != element) continue;
    Parts parts = split(text);
    parts.fraction.erase(parts.fraction.find_last_not_of('0') + 1);
    return parts;
  }
}

std::string format_special(double value) {
  if (std::isnan(value)) return "nan";
  return value < 0 ? "-inf" : "inf";
}

std::chars_format choose_notation(std::span<const Literal> elements) {
  double smallest = std::numeric_limits<double>::infinity();
  double largest = 0;
  for (const Literal element : elements) {
    const double magnitude = std::abs(element.to_double());
    if (magnitude == 0 || !std::isfinite(magnitude)) continue;
    smallest = std::min(smallest, magnitude);
    largest = std::max(largest, magnitude);
  }
  const ir::DType dtype = elements.front().dtype;
  const auto rounded = [&](double value) { return Literal::from_double(value, dtype).to_double(); };
  const bool is_plain = largest < std::min(positional_limit(dtype), 1e8) &&
                        smallest >= rounded(kSmallestPositional) &&
                        rounded(largest / smallest) <= kWidestPositionalRatio;
  return is_plain ? std::chars_format::fixed : std::chars_format::scientific;
}

// The words end alike, so aligning them to the right aligns their points.
std::vector<std::string> format_floats(std::span<const Literal> elements) {
  const std::chars_format notation = choose_notation(elements);
  size_t decimals = 0;
  size_t exponent_width = 0;
  for (const Literal element : elements) {
    if (!std::isfinite(element.to_double())) continue;
    const Parts parts = shortest(element, notation, kMostDecimals);
    decimals = std::max(decimals, parts.fraction.size());
    exponent_width = std::max(exponent_width, parts.exponent.size());
  }
  const auto format = [&](Literal element) {
    const double value = element.to_double();
    if (!std::isfinite(value)) return format_special(value);
    Parts parts = notation == std::chars_format::fixed
                      ? shortest(element, notation, kMostDecimals)
                      : split(print(value, notation, static_cast<int>(decimals)));
    parts.fraction.resize(decimals, ' ');
    if (parts.exponent.size() < exponent_width)
      parts.exponent.insert(2, exponent_width - parts.exponent.size(), '0');
    return parts.whole + "." + parts.fraction + parts.exponent;
  };
  std::vector<std::string> words(elements.size());
  std::ranges::transform(elements, words.begin(), format);
  return words;
}

void align_right(std::vector<std::string>& words, size_t width = 0) {
  for (const std::string& word : words) width = std::max(width, word.size());
  for (std::string& word : words) word.insert(0, width - word.size(), ' ');
}

// The j follows the last digit, and any padding follows that.
std::string as_imaginary(std::string word, bool is_signed) {
  if (is_signed && !word.starts_with('-')) word.insert(0, "+");
  return word.insert(word.find_last_not_of(' ') + 1, "j");
}

}  // namespace

std::string format_scalar(Literal element) {
  if (element.dtype == ir::DType::boolean) return element.bits != 0 ? "True" : "False";
  if (!ir::is_float(element.dtype)) return ir::to_string(element);
  const double magnitude = std::abs(element.to_double());
  if (!std::isfinite(magnitude)) return format_special(element.to_double());
  const bool is_plain =
      magnitude == 0 || (magnitude >= kSmallestPositional && magnitude < positional_limit(element.dtype));
  constexpr int kEnoughDecimals = 21;
  Parts parts =
      shortest(element, is_plain ? std::chars_format::fixed : std::chars_format::scientific, kEnoughDecimals);
  if (is_plain && parts.fraction.empty()) parts.fraction = "0";
  return parts.whole + (parts.fraction.empty() ? "" : ".") + parts.fraction + parts.exponent;
}

std::vector<std::string> format_column(std::span<const Literal> elements) {
  if (elements.empty()) return {};
  std::vector<std::string> words;
  if (ir::is_float(elements.front().dtype)) {
    words = format_floats(elements);
  } else {
    for (const Literal element : elements) words.push_back(format_scalar(element));
  }
  align_right(words, elements.front().dtype == ir::DType::boolean ? std::string_view("False").size() : 0);
  return words;
}

std::string format_complex_scalar(Literal re, Literal im) {
  const auto format = [](Literal part) {
    std::string word = format_scalar(part);
    return word.ends_with(".0") ? word.erase(word.size() - 2) : word;
  };
  if (re.bits == 0) return as_imaginary(format(im), false);
  return "(" + format(re) + as_imaginary(format(im), true) + ")";
}

std::vector<std::string> format_complex_column(std::span<const Literal> parts) {
  std::array<std::vector<Literal>, 2> columns;
  for (size_t k = 0; k < parts.size(); ++k) columns[k % 2].push_back(parts[k]);
  std::vector<std::string> words = format_column(columns[0]), imaginary = format_floats(columns[1]);
  for (std::string& word : imaginary) word = as_imaginary(std::move(word), true);
  align_right(imaginary);
  for (size_t k = 0; k < words.size(); ++k) words[k] += imaginary[k];
  return words;
}

}  // namespace plait::detail
