#include "frontend/ops/einsum_equation.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

namespace plait::detail {
namespace {

constexpr std::string_view kEllipsis = "...";

// They count down to the last axis, so that the ellipses of operands line up from the end.
std::string ellipsis_labels(int count) {
  std::string labels;
  for (int remaining = count; remaining > 0; --remaining) labels.push_back(static_cast<char>(remaining));
  return labels;
}

// The letters before and after an ellipsis, if there is one.
struct Subscripts {
  std::string before;
  std::string after;
  bool has_ellipsis = false;

  int letter_count() const { return static_cast<int>(before.size() + after.size()); }
  std::string labels(int unnamed) const { return before + ellipsis_labels(unnamed) + after; }
};

class EquationParser {
 public:
  EquationParser(const Call& call, std::string_view text) : call_(call), text_(text) {}

  Equation parse(const Tensors& operands) {
    std::string compact = text_;
    std::erase(compact, ' ');
    const size_t arrow = compact.find("->");
    const std::vector<std::string> terms = absl::StrSplit(compact.substr(0, arrow), ',');
    if (terms.size() != operands.size())
      fail("it has subscripts for ", terms.size(), " operands, and there are ", operands.size());
    Equation equation;
    for (size_t k = 0; k < terms.size(); ++k) equation.operands.push_back(labels_of(terms[k], operands[k]));
    const std::string all = absl::StrJoin(equation.operands, "");
    equation.result =
        arrow == std::string::npos ? implied_result(all) : result(compact.substr(arrow + 2), all);
    return equation;
  }

 private:
  template <class... Parts>
  [[noreturn]] void fail(const Parts&... parts) const {
    call_.fail<ShapeError>("in '", text_, "', ", parts...);
  }

  Subscripts subscripts_of(const std::string& term) const {
    const size_t dots = term.find(kEllipsis);
    const bool found = dots != std::string::npos;
    Subscripts subscripts{term.substr(0, dots), found ? term.substr(dots + kEllipsis.size()) : "", found};
    if (!std::ranges::all_of(subscripts.labels(0), absl::ascii_isalpha))
      fail("'", term, "' must be letters, with at most one '...'");
    return subscripts;
  }

  std::string labels_of(const std::string& term, const Tensor& operand) {
    const Subscripts subscripts = subscripts_of(term);
    const int unnamed = operand.ndim() - subscripts.letter_count();
    if (unnamed < 0 || (unnamed > 0 && !subscripts.has_ellipsis))
      fail("'", term, "' does not have a letter for each axis of ", describe(operand));
    most_unnamed_ = std::max(most_unnamed_, unnamed);
    return subscripts.labels(unnamed);
  }

  // The letters that come once, in the order of their codes.
  std::string implied_result(const std::string& all) const {
    std::string letters;
    for (char label = 'A'; label <= 'z'; ++label) {
      if (std::ranges::count(all, label) == 1) letters.push_back(label);
    }
    return ellipsis_labels(most_unnamed_) + letters;
  }

  std::string result(const std::string& term, const std::string& all) const {
    const Subscripts subscripts = subscripts_of(term);
    if (most_unnamed_ > 0 && !subscripts.has_ellipsis) fail("the result needs a '...' too");
    const std::string letters = subscripts.labels(0);
    for (const char letter : letters) {
      if (std::ranges::count(letters, letter) > 1)
        fail("the result has '", std::string(1, letter), "' twice");
      if (all.find(letter) == std::string::npos) fail("no operand has '", std::string(1, letter), "'");
    }
    return subscripts.labels(most_unnamed_);
  }

  const Call& call_;
  std::string text_;
  int most_unnamed_ = 0;
};

}  // namespace

Equation parse_equation(const Call& call, std::string_view text, const Tensors& operands) {
  return EquationParser(call, text).parse(operands);
}

}  // namespace plait::detail
