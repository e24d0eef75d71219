// Lays a tensor out as NumPy's print does.
#include <ostream>
#include <string>
#include <vector>

#include <plait/tensor.h>

#include "frontend/errors.h"
#include "frontend/io/elements.h"
#include "frontend/io/number_format.h"
#include "frontend/ops/view_builder.h"
#include "ir/float_environment.h"

namespace plait {
namespace {

constexpr int64_t kMostShownWhole = 1000;
constexpr int64_t kShownAtEachEnd = 3;
constexpr int kLineWidth = 75;

bool is_elided(const Tensor& x, int axis) {
  return x.numel() > kMostShownWhole && x.shape()[axis] > 2 * kShownAtEachEnd;
}

// In the order of printing. They are one strided view, in which an elided axis is two: which end, and where
// in it. A complex number is its two parts.
std::vector<ir::Literal> shown_elements(const detail::Call& call, const Tensor& x) {
  detail::ViewBuilder view(call, x);
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (is_elided(x, axis)) {
      view.map_axis(axis, 2, x.shape()[axis] - kShownAtEachEnd);
      view.map_axis(axis, kShownAtEachEnd);
    } else if (x.shape()[axis] != 1) {
      view.keep(axis);
    }
  }
  const Tensor shown = x.numel() > kMostShownWhole ? view.finish() : x;
  const std::vector<std::byte> bytes = shown.to_bytes(call.caller);
  const ir::DType dtype = part_dtype(detail::to_ir(x.dtype()));
  std::vector<ir::Literal> elements(bytes.size() / byte_size(dtype));
  for (size_t i = 0; i < elements.size(); ++i) elements[i] = detail::load_element(bytes.data(), i, dtype);
  return elements;
}

class Typesetter {
 public:
  Typesetter(const Tensor& x, std::vector<std::string> words) : x_(x), words_(std::move(words)) {}

  std::string typeset() && {
    append_block(0);
    return std::move(text_);
  }

 private:
  void append_block(int axis) {
    const bool elided = is_elided(x_, axis);
    const int64_t entries = elided ? 2 * kShownAtEachEnd + 1 : x_.shape()[axis];
    text_ += '[';
    for (int64_t entry = 0; entry < entries; ++entry) {
      const bool is_gap = elided && entry == kShownAtEachEnd;
      if (axis + 1 == x_.ndim()) {
        append_word(is_gap ? "..." : words_[next_word_++], entry == 0);
        continue;
      }
      if (entry > 0) break_line(x_.ndim() - axis - 1, axis + 1);
      if (is_gap) {
        text_ += "...";
      } else {
        append_block(axis + 1);
      }
    }
    text_ += ']';
  }

  void append_word(const std::string& word, bool starts_row) {
    if (!starts_row) {
      // Every line leaves room for all the closing brackets.
      const bool fits = text_.size() - line_start_ + 1 + word.size() + x_.ndim() <= kLineWidth;
      if (fits) {
        text_ += ' ';
      } else {
        break_line(1, x_.ndim());
      }
    }
    text_ += word;
  }

  void break_line(int newlines, int indent) {
    text_.erase(text_.find_last_not_of(' ') + 1);
    text_.append(newlines, '\n');
    line_start_ = text_.size();
    text_.append(indent, ' ');
  }

  const Tensor& x_;
  std::vector<std::string> words_;
  size_t next_word_ = 0;
  std::string text_;
  size_t line_start_ = 0;
};

}  // namespace

std::ostream& operator<<(std::ostream& stream, const Tensor& x) {
  const detail::Call call{"operator<<", Caller()};
  if (call.readable(x).numel() == 0) return stream << "[]";
  const ir::DefaultFloatEnvironment environment;
  const std::vector<ir::Literal> elements = shown_elements(call, x);
  if (is_complex(detail::to_ir(x.dtype()))) {
    if (x.ndim() == 0) return stream << detail::format_complex_scalar(elements[0], elements[1]);
    return stream << Typesetter(x, detail::format_complex_column(elements)).typeset();
  }
  if (x.ndim() == 0) return stream << detail::format_scalar(elements.front());
  return stream << Typesetter(x, detail::format_column(elements)).typeset();
}

}  // namespace plait
