// Quantiles, reductions that skip NaN, histograms, covariances and interpolation, as NumPy has them.
//
// A float result has the dtype that `mean` would give. Where an argument's elements can be wrong, they are
// read at the call and a ShapeError is thrown, unless they are traced.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <utility>
#include <variant>
#include <vector>

#include <plait/tensor.h>

#pragma GCC visibility push(default)
namespace plait {

// Points on the real line: a number, a list or a tensor. Plain numbers keep all their digits, and serve on
// any device.
struct Points {
  Points(double number) : value(number) {}
  Points(std::initializer_list<double> list) : value(std::vector(list)) {}
  Points(std::vector<double> list) : value(std::move(list)) {}
  Points(Tensor tensor) : value(std::move(tensor)) {}

  std::variant<double, std::vector<double>, Tensor> value;
};

// Where a quantile lies among the sorted elements. Five of these always choose an element, and keep its
// dtype: lower, higher, nearest, inverted_cdf and closest_observation.
enum class QuantileMethod : uint8_t {
  linear,
  lower,
  higher,
  nearest,
  midpoint,
  inverted_cdf,
  averaged_inverted_cdf,
  closest_observation,
  interpolated_inverted_cdf,
  hazen,
  weibull,
  median_unbiased,
  normal_unbiased
};

// These select, in linear time. They give NaN if there is one, or if there are no elements.
[[nodiscard]] Tensor median(Arg x);
[[nodiscard]] Tensor median(Arg x, const Axes& axes, KeepDims keep = {});
// q is from 0 to 1, and its axes come first in the result. A traced q outside that range gives NaN.
[[nodiscard]] Tensor quantile(Arg x, const Points& q, QuantileMethod method = QuantileMethod::linear);
[[nodiscard]] Tensor quantile(Arg x, const Points& q, const Axes& axes, KeepDims keep = {},
                              QuantileMethod method = QuantileMethod::linear);
// The same, with q from 0 to 100.
[[nodiscard]] Tensor percentile(Arg x, const Points& q, QuantileMethod method = QuantileMethod::linear);
[[nodiscard]] Tensor percentile(Arg x, const Points& q, const Axes& axes, KeepDims keep = {},
                                QuantileMethod method = QuantileMethod::linear);

// As the functions without "nan", but over the elements that are not NaN. Where there are none, the sum is 0,
// the product 1, and the others NaN.
[[nodiscard]] Tensor nansum(Arg x);
[[nodiscard]] Tensor nansum(Arg x, const Axes& axes, KeepDims keep = {});
[[nodiscard]] Tensor nanprod(Arg x);
[[nodiscard]] Tensor nanprod(Arg x, const Axes& axes, KeepDims keep = {});
[[nodiscard]] Tensor nanmean(Arg x);
[[nodiscard]] Tensor nanmean(Arg x, const Axes& axes, KeepDims keep = {});
[[nodiscard]] Tensor nanmin(Arg x);
[[nodiscard]] Tensor nanmin(Arg x, const Axes& axes, KeepDims keep = {});
[[nodiscard]] Tensor nanmax(Arg x);
[[nodiscard]] Tensor nanmax(Arg x, const Axes& axes, KeepDims keep = {});
[[nodiscard]] Tensor nanmedian(Arg x);
[[nodiscard]] Tensor nanmedian(Arg x, const Axes& axes, KeepDims keep = {});
[[nodiscard]] Tensor nanquantile(Arg x, const Points& q, QuantileMethod method = QuantileMethod::linear);
[[nodiscard]] Tensor nanquantile(Arg x, const Points& q, const Axes& axes, KeepDims keep = {},
                                 QuantileMethod method = QuantileMethod::linear);
[[nodiscard]] Tensor nanpercentile(Arg x, const Points& q, QuantileMethod method = QuantileMethod::linear);
[[nodiscard]] Tensor nanpercentile(Arg x, const Points& q, const Axes& axes, KeepDims keep = {},
                                   QuantileMethod method = QuantileMethod::linear);
// NaN, unless there are more elements than `correction`.
[[nodiscard]] Tensor nanvar(Arg x);
[[nodiscard]] Tensor nanvar(Arg x, const Axes& axes, KeepDims keep = {}, double correction = 0);
[[nodiscard]] Tensor nanstd(Arg x);
[[nodiscard]] Tensor nanstd(Arg x, const Axes& axes, KeepDims keep = {}, double correction = 0);
// These are computed now, and throw where all elements are NaN. If x is traced, they give -1 there.
[[nodiscard]] Tensor nanargmin(Arg x);
[[nodiscard]] Tensor nanargmin(Arg x, const Axes& axes, KeepDims keep = {});
[[nodiscard]] Tensor nanargmax(Arg x);
[[nodiscard]] Tensor nanargmax(Arg x, const Axes& axes, KeepDims keep = {});

struct HistogramOptions {
  // The two ends of equal bins. By default they are the smallest and the largest element, which must be
  // finite.
  std::optional<Points> range = {};
  std::optional<Tensor> weights = {};  // in the shape of x
  bool density = false;                // It divides each count by the total, and by the width of its bin.
};
struct Histogram {
  Tensor counts;  // i64, unless there are float weights or it is a density
  Tensor edges;   // one more than there are bins
};
// Counts the elements of x in so many equal bins, or between edges that do not fall. A bin holds its left
// edge, and the last holds both. NaN and elements outside the edges are not counted.
[[nodiscard]] Histogram histogram(Arg x, int64_t bins = 10, const HistogramOptions& options = {});
[[nodiscard]] Histogram histogram(Arg x, const Points& edges, const HistogramOptions& options = {});

struct BincountOptions {
  std::optional<Tensor> weights = {};  // in the shape of x
  Extent minlength = 0;
  // The length of the result, whatever x holds. Elements that are negative, or not below it, are left out.
  std::optional<Extent> length = {};
};
// How often each of 0, 1, 2, ... occurs in a vector of integers. With no `length`, none may be negative, and
// the shape depends on the largest: so x is computed now, unless it is traced.
[[nodiscard]] Tensor bincount(Arg x, const BincountOptions& options = {});

struct CovarianceOptions {
  std::optional<Tensor> y = {};  // more variables, laid out as x is
  bool rowvar = true;  // Each row is a variable and each column an observation, and not the reverse.
  bool bias = false;   // The divisor is the number of observations, and not one less.
  std::optional<double> ddof = {};      // What is taken from that number instead.
  std::optional<Tensor> fweights = {};  // How often each observation was made.
  std::optional<Tensor> aweights = {};  // How much each observation counts.
};
// The covariance of each pair of variables. A vector is one variable, and one variable gives rank 0.
[[nodiscard]] Tensor cov(Arg x, const CovarianceOptions& options = {});
// Pearson's correlation of each pair. The arguments are as for cov.
[[nodiscard]] Tensor corrcoef(Arg x, const std::optional<Tensor>& y = none, bool rowvar = true);

struct InterpOptions {
  // The results before the first point and after the last. By default they are the ends of fp.
  std::optional<double> left = {};
  std::optional<double> right = {};
  // The function repeats with this period, and xp may be in any order.
  std::optional<double> period = {};
};
// At each x, the piecewise linear function through the points (xp, fp). Those are vectors, and xp rises.
[[nodiscard]] Tensor interp(Arg x, const Tensor& xp, const Tensor& fp, const InterpOptions& options = {});

}  // namespace plait
#pragma GCC visibility pop
