#include "frontend/ops/resize_filters.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "frontend/ops/promotion.h"
#include "ir/float_environment.h"

namespace plait::detail {
namespace {

using ir::Op;

// The slope of a cubic filter at distance 1. Plain resizing has OpenCV's, and antialiasing has Pillow's.
constexpr double kPlainSlope = -0.75;
constexpr double kAntialiasedSlope = -0.5;
constexpr int kLanczosLobes = 3;

// Keys's cubic, for distances up to 2. Each piece is factored so that it is exactly 0 at 1 and 2.
Term keys_cubic(const Term& distance, double slope) {
  const Term near = ((distance * (slope + 2) + -(slope + 3)) * distance) * distance + 1;
  const Term rest = distance + -2;
  return where(distance < 1, near, (distance + -1) * slope * rest * rest);
}

Term sinc(const Term& x) {
  const Term angle = x * std::numbers::pi;
  return where(x == x.constant(0), x.constant(1), angle.apply(Op::sin) / angle);
}

// The distance from which a filter is 0.
int radius_of(Interpolation filter) {
  if (filter == Interpolation::linear) return 1;
  return filter == Interpolation::cubic ? 2 : kLanczosLobes;
}

// Within the radius.
Term antialiased_weight(Interpolation filter, const Term& distance) {
  if (filter == Interpolation::linear) return -distance + 1;
  if (filter == Interpolation::cubic) return keys_cubic(distance, kAntialiasedSlope);
  return sinc(distance) * sinc(distance / distance.constant(kLanczosLobes));
}

// The most elements that a filter of this width covers, once it is stretched.
Extent tap_count(const Resizing& resizing, int width) {
  const ir::DefaultFloatEnvironment environment;
  constexpr double kMoreThanAnyExtent = 0x1p60;
  const int64_t less = resizing.align_corners ? 1 : 0;
  const Extent steps = max(resizing.to - less, 1);
  const Extent stretched =
      resizing.step ? static_cast<int64_t>(std::min(std::ceil(width * *resizing.step), kMoreThanAnyExtent))
                    : (width * (resizing.from - less) + steps - 1) / steps;
  return max(stretched, width);
}

}  // namespace

DType blending_dtype(const Term& x) {
  if (x.call().real(x.tensor()).dtype() == boolean)
    x.call().fail<DTypeError>("cannot blend the elements of ", describe(x.tensor()), ": convert with astype");
  return x.dtype() == f64 || is_wide_integer(x.dtype()) ? f64 : f32;
}

Tensor blend_in_dtype_of(const Term& x, const Term& blend) {
  return (is_float(x.dtype()) ? blend : blend.apply(Op::round)).cast(x.dtype()).tensor();
}

Term cubic_weight(const Term& distance) { return keys_cubic(distance, kPlainSlope); }

Term Resizing::step_like(const Term& like) const {
  if (step && from.is_number() && to.is_number()) return like.scalar(*step);
  // A named axis may turn out to keep its length, and is then not resampled.
  if (step) return where(like.count(max(from - to, to - from)) > 0, like.scalar(*step), like.constant(1));
  if (!align_corners) return like.count(from) / like.count(max(to, 1));
  const Term steps = like.count(to, 1);
  return where(steps > 0, like.count(from, 1) / steps, steps);
}

Term Resizing::centers(const Term& like, DType dtype) const {
  const Term counted = counting_along_first(like, to, 1).cast(dtype);
  return align_corners ? counted * step_like(counted)
                       : fma(counted + 0.5, step_like(counted), counted.constant(-0.5));
}

Taps cubic_taps(const Term& like, const Resizing& resizing, DType dtype) {
  const Term centers = resizing.centers(like, dtype), last = extent_term(like, resizing.from - 1);
  const Term below = centers.apply(Op::floor).cast(i64).apply(Op::minimum, last);
  const Term fraction = (centers - below.cast(dtype)).apply(Op::minimum, centers.constant(1));
  const Term shifts = counting_along_first(like, 4, 2) + -1;
  return {(below + shifts).apply(Op::maximum, last.constant(0)).apply(Op::minimum, last),
          cubic_weight(abs(shifts.cast(dtype) - fraction))};
}

// Here element i spans from i to i + 1. As in PyTorch, align_corners changes the step and not the start.
Taps antialiased_taps(const Term& x, int axis, const Resizing& resizing, Interpolation filter, DType dtype) {
  const int radius = radius_of(filter);
  const AdjacentTaps windows(x, axis, resizing.to, tap_count(resizing, 2 * radius));
  const Term counted = windows.elements().cast(dtype);
  const Term step = resizing.step_like(counted), stretch = step.apply(Op::maximum, step.constant(1));
  const Term centers = (counted + 0.5) * step;
  const Term positions = windows.positions_from((centers - stretch * radius + 0.5).cast(i64));
  const Term distances = abs((positions.cast(dtype) - centers + 0.5) * (1 / stretch));
  const Term zero = distances.constant(0);
  Taps taps{positions, where(distances < radius, antialiased_weight(filter, distances), zero),
            windows.are_runs()};
  const Term totals = taps.weights.reduce(ir::Combiner::sum, ir::VariableSet::of(taps.tap_axis()), keepdims);
  taps.weights = where(totals == zero, zero, taps.weights / totals);
  return taps;
}

}  // namespace plait::detail
