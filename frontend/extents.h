// Extents that may be named, as ops use them. An op that is written with these works both eagerly and traced.
//
// A named extent is a word that stands for an expression of sizes, in a table of the process. Equal
// expressions have equal words, so shapes hold, copy and compare the words as they do numbers.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include <absl/container/inlined_vector.h>
#include <plait/shape.h>

#include "ir/algebra/expr.h"

namespace plait::detail {

struct ExtentAccess {
  static int64_t word(Extent extent) { return extent.word_; }
  static Extent from_word(int64_t word) { return {Extent::Word{}, word}; }
  static std::span<const int64_t> words(const Shape& shape) { return {shape.words(), shape.size()}; }
};

inline std::span<const int64_t> words_of(const Shape& shape) { return ExtentAccess::words(shape); }
void words_of(const Shape&&) = delete;

// A shape under construction.
using ExtentList = absl::InlinedVector<Extent, 8>;

inline ExtentList extents_of(const Shape& shape) {
  ExtentList extents;
  for (const int64_t word : words_of(shape)) extents.push_back(ExtentAccess::from_word(word));
  return extents;
}

// Its sizes are numbered by the process, each name as it is first met.
ir::Expr expression_of(Extent extent);
Extent extent_of(const ir::Expr& expression);
std::string name_of_size(int id);
// A size that a call measures. Its name has a '#', so it is none that a user could give.
Extent measured_size(std::string_view op, size_t number);
std::string describe(Extent extent);

bool is_identifier(const std::string& name);

// Whether they are equal whatever the sizes are, by their form.
inline bool same(Extent a, Extent b) { return ExtentAccess::word(a) == ExtentAccess::word(b); }
inline bool same(const Shape& a, const Shape& b) {
  return std::ranges::equal(words_of(a), words_of(b), [](int64_t x, int64_t y) { return x == y; });
}
inline bool are_numbers(Extent a, Extent b) { return a.is_number() && b.is_number(); }

enum class Certainty : uint8_t { never, depends, always };
Certainty is_nonnegative(Extent extent);

// Whether two extents that are not the same may yet be meant to be equal, as the lengths of slices that clamp
// or round in different ways are. Different names are taken to differ, but a measured size may equal
// anything.
bool may_agree(Extent a, Extent b);

Extent named_min(Extent a, Extent b);
Extent named_max(Extent a, Extent b);
inline Extent min(Extent a, Extent b) {
  return are_numbers(a, b) ? std::min(a.value(), b.value()) : named_min(a, b);
}
inline Extent max(Extent a, Extent b) {
  return are_numbers(a, b) ? std::max(a.value(), b.value()) : named_max(a, b);
}

// From 0 to below the divisor, which is positive.
Extent modulo(Extent a, Extent divisor);

// A negative position counts from the end of the axis.
Extent named_from_start(Extent position, Extent extent);
inline Extent from_start(Extent position, Extent extent) {
  if (!position.is_number()) return named_from_start(position, extent);
  return position.value() < 0 ? position + extent : position;
}

// It does not overflow for the shape of a tensor.
inline Extent element_count(const Shape& shape) {
  Extent count = 1;
  for (const int64_t word : words_of(shape)) count = count * ExtentAccess::from_word(word);
  return count;
}

}  // namespace plait::detail
