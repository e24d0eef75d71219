// The special functions that the C library lacks, or has only with a side effect, in long double. They use no
// fitted coefficients, and so check those of the compiler. tools/accuracy measures against them too.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>

namespace plait::runtime::interpreter {

// std::lgamma writes a global variable.
inline long double precise_lgamma(long double x) {
  int sign = 0;
  return lgammal_r(x, &sign);
}

// By Newton's method: on erf near 0, and elsewhere on the logarithm of erfc, which is nearly a parabola.
inline long double precise_erfinv(long double x) {
  constexpr int kSteps = 5;
  constexpr long double kSlopeAtZero = 2 * std::numbers::inv_sqrtpi_v<long double>;
  const long double a = std::abs(x);
  if (a == 1) return x * std::numeric_limits<long double>::infinity();
  if (!(a < 1)) return std::numeric_limits<long double>::quiet_NaN();
  long double y = a < 0.5 ? a / kSlopeAtZero : std::sqrt(-std::log((1 - a) * (1 + a)));
  for (int step = 0; step < kSteps; ++step) {
    const long double slope = kSlopeAtZero * std::exp(-y * y);
    if (a < 0.5) {
      y -= (std::erf(y) - a) / slope;
    } else {
      const long double tail = std::erfc(y);
      y += std::log(tail / (1 - a)) * tail / slope;
    }
  }
  return std::copysign(y, x);
}

// digamma(x) - digamma(root), where the second is 0. The recurrence shifts both arguments to where the
// asymptotic series serves. Every term then has the factor x - root, so nothing cancels near the root.
inline long double precise_digamma(long double x) {
  constexpr long double kPi = std::numbers::pi_v<long double>;
  if (x < 0) {
    const long double fraction = x - std::round(x);
    if (fraction == 0) return std::numeric_limits<long double>::quiet_NaN();
    return precise_digamma(1 - x) - kPi / std::tan(kPi * fraction);
  }
  if (std::isinf(x)) return x;
  constexpr long double kRootHigh = 0x1.762d86356be3fp+0, kRootLow = 0x1.b86a722197829p-54;
  constexpr long double kRoot = kRootHigh + kRootLow;
  constexpr int kShift = 16;
  // B_2k / 2k, for the Bernoulli numbers from B_14 down to B_2.
  constexpr std::array kSeries = {1.L / 12,  -691.L / 32760, 1.L / 132, -1.L / 240,
                                  1.L / 252, -1.L / 120,     1.L / 12};
  const long double distance = (x - kRootHigh) - kRootLow;
  const long double a = 1 / (x + kShift), b = 1 / (kRoot + kShift);
  long double series = 0;
  long double slope = 0;  // of the series, from b^2 to a^2
  for (const long double coefficient : kSeries) {
    series = series * b * b + coefficient;
    slope = slope * a * a + series;
  }
  long double sum = a * b * (0.5L + (a + b) * slope);
  for (int k = kShift - 1; k > 0; --k) sum += 1 / ((kRoot + k) * (x + k));
  return distance * (sum + 1 / (kRoot * x)) + std::log1p(distance * b);
}

// For lgamma or digamma at a negative x: the magnitude that its error is relative to. Both are then
// differences from their values at 1 - x, and those cancel at their zeros.
inline long double reflected_magnitude(long double (*function)(long double), long double x) {
  return std::max({1.0L, std::abs(function(x)), std::abs(function(1 - x))});
}

}  // namespace plait::runtime::interpreter
