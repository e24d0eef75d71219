// Lines of factors whose partial products leave the range of their dtype, for any device.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include <gtest/gtest.h>
#include <plait/plait.h>

namespace plait {

inline constexpr int64_t kExtremeLines = 7;

// Each factor is a power of two, a zero or an infinity, so that no order of multiplication rounds.
inline double extreme_factor(int64_t line, int64_t k, int64_t length, DType dtype) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const double big = dtype == f64 ? 0x1p900 : dtype == f16 ? 0x1p14 : 0x1p100;
  const double subnormal = dtype == f64 ? 0x1p-1074 : dtype == f16 ? 0x1p-24 : 0x1p-133;
  switch (line) {
    case 0:
      return k == 0 ? 0 : big;
    case 1:
      return k == length / 2 ? -0.0 : -big;
    case 2:
      return k % 2 == 0 ? big : 1 / big;
    case 3:
      return k == 1 ? kInfinity : -1 / big;
    case 4:
      return k == 1 ? 0 : k == length - 1 ? kInfinity : big;
    case 5:
      return k < length / 2 ? big : 1 / big;
    default:
      return k < length / 3 ? subnormal : big;
  }
}

// Checks prod and cumprod of the lines, which lie along the axis of a matrix, against a loop that adds
// exponents.
inline void expect_extreme_products(int64_t length, int axis, DType dtype, Device device) {
  SCOPED_TRACE(testing::Message() << dtype << ", " << length << " along axis " << axis);
  std::vector<double> factors, running;
  for (int64_t line = 0; line < kExtremeLines; ++line) {
    double sign = 1;  // or the zero, infinity or NaN that the product has become
    int64_t exponent = 0;
    for (int64_t k = 0; k < length; ++k) {
      const double factor = factors.emplace_back(extreme_factor(line, k, length, dtype));
      const bool is_special = factor == 0 || std::isinf(factor);
      sign *= is_special ? factor : std::copysign(1.0, factor);
      exponent += is_special ? 0 : std::ilogb(factor);
      running.push_back(std::ldexp(sign, static_cast<int>(std::clamp<int64_t>(exponent, -5000, 5000))));
    }
  }
  const auto laid_out = [&](const std::vector<double>& values) {
    const Tensor rows = from_vector(values, {kExtremeLines, length}).astype(dtype);
    return (axis == 1 ? rows : rows.t()).contiguous().eval();
  };
  const auto mismatches = [](const Tensor& actual, const Tensor& expected) {
    const std::vector<double> a = actual.to_vector<double>(), b = expected.to_vector<double>();
    int count = 0;
    for (size_t i = 0; i < b.size(); ++i)
      count +=
          std::isnan(b[i]) ? !std::isnan(a[i]) : a[i] != b[i] || std::signbit(a[i]) != std::signbit(b[i]);
    return count;
  };
  const Tensor x = laid_out(factors).to(device), expected = laid_out(running);
  EXPECT_EQ(mismatches(cumprod(x, axis), expected), 0);
  EXPECT_EQ(mismatches(x.prod(axis), expected.narrow(axis, length - 1, 1)), 0);
}

}  // namespace plait
