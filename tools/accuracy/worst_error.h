// Errors in units in the last place.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace accuracy {

// The size of the error that a wrong sign, a wrong NaN or a wrong infinity counts as.
inline constexpr double kWrong = std::numeric_limits<double>::infinity();

template <class Float>
auto bits_of(Float value) {
  return std::bit_cast<std::conditional_t<sizeof(Float) == 4, uint32_t, uint64_t>>(value);
}

struct Error {
  double ulps = 0;   // from the exact result
  double steps = 0;  // from the correctly rounded one, counting the floats between
};

template <class Float, class Wide>
Error error_of(Float actual, Wide exact) {
  using Limits = std::numeric_limits<Float>;
  const auto rounded = static_cast<Float>(exact);
  if (std::isnan(actual) && std::isnan(rounded)) return {};
  if (std::isinf(actual) && actual == rounded) return {};
  if (!std::isfinite(actual) || !std::isfinite(rounded) || std::signbit(actual) != std::signbit(rounded)) {
    return {kWrong, kWrong};
  }
  // The power of two at or below the exact result: clearing the fraction leaves it.
  const auto fraction = bits_of(Limits::min()) - 1;
  const auto below = bits_of(std::abs(rounded)) - (std::abs(rounded) > std::abs(exact) ? 1 : 0);
  const Wide binade = std::max(std::bit_cast<Float>(below & ~fraction), Limits::min());
  const auto [low, high] = std::minmax({bits_of(actual), bits_of(rounded)});
  return {static_cast<double>(std::abs(actual - exact) / (binade * Limits::epsilon())),
          static_cast<double>(high - low)};
}

struct WorstError : Error {
  double x = 0;  // where `ulps` was found
  double y = 0;

  bool is_exceeded_by(Error error) const { return error.ulps > ulps || error.steps > steps; }

  void include(Error error, double at_x, double at_y = 0) {
    steps = std::max(steps, error.steps);
    if (error.ulps <= ulps) return;
    ulps = error.ulps;
    x = at_x;
    y = at_y;
  }
};

}  // namespace accuracy
