// One element, with every other value that a right implementation might give for it.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <string>

#include "ir/literal.h"

namespace plait::runtime::interpreter {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

// The floats from low to high, where -0 is below +0, and perhaps NaN. It starts empty.
struct Range {
  double low = kInfinity;
  double high = -kInfinity;
  bool has_nan = false;

  static Range everything() { return {-kInfinity, kInfinity, true}; }
  static Range of(double value) { return std::isnan(value) ? Range{.has_nan = true} : Range{value, value}; }
  static bool is_below(double a, double b) {
    return a < b || (a == b && std::signbit(a) && !std::signbit(b));
  }

  bool has_numbers() const { return low <= high; }
  bool empty() const { return !has_numbers() && !has_nan; }
  bool contains(double value) const {
    return std::isnan(value) ? has_nan : !is_below(value, low) && !is_below(high, value);
  }
  // One number, or NaN alone: all NaNs count as one value.
  bool is_single() const;
  // Of its numbers.
  double largest_magnitude() const { return std::max(std::abs(low), std::abs(high)); }
  double smallest_magnitude() const;

  void include(double value) { include(of(value)); }
  void include(const Range& other) {
    if (is_below(other.low, low)) low = other.low;
    if (is_below(high, other.high)) high = other.high;
    has_nan = has_nan || other.has_nan;
  }
};

struct Estimate {
  ir::Literal value;  // what the interpreter itself computes
  // Absent if `value` is the only right one. An integer or a boolean that has a spread may be anything.
  std::optional<Range> spread;

  static Estimate unknown(ir::Literal value) { return {value, Range::everything()}; }
  // For a float. The range grows to hold the value.
  static Estimate within(ir::Literal value, Range range);

  bool is_exact() const { return !spread; }
  Range range() const { return spread ? *spread : Range::of(value.to_double()); }
  // False where so much is possible that a check says little.
  bool is_bounded() const;
  bool admits(ir::Literal actual) const;
};

// Such as "1.5", or "1.5 (from 1.4999999 to 1.5000001)".
std::string to_string(const Estimate& estimate);

}  // namespace plait::runtime::interpreter
