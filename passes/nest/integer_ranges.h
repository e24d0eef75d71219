// Which of a nest's values are small whole numbers, whatever their dtype: the codes of quantized weights, and
// integers that were widened for a product.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "passes/vocabulary.h"

namespace plait::passes {

// Both ends are included, and neither has over 32 bits.
struct IntegerRange {
  int64_t low = 0;
  int64_t high = 0;

  int64_t count() const { return high - low + 1; }
  int64_t magnitude() const { return std::max(-low, high); }
  // Whether the dtype holds each of the numbers exactly.
  bool fits(DType dtype) const;
  bool operator==(const IntegerRange&) const = default;
};

// For each value. Nothing, if it may be a fraction, not finite, or large.
using IntegerRanges = std::vector<std::optional<IntegerRange>>;
IntegerRanges integer_ranges(const Nest& nest);

// The i32 that an i64 is a cast of, or else the value itself.
Nest::ValueId before_widening(const Nest& nest, Nest::ValueId id);

// The one number that a value can be.
std::optional<int64_t> known_integer(const IntegerRanges& ranges, Nest::ValueId id);

}  // namespace plait::passes
