// The filters of interpolate and grid_sample, and where they are placed along an axis.
#pragma once

#include <optional>

#include <plait/resampling.h>

#include "frontend/ops/taps.h"

namespace plait::detail {

// The mode without the number of axes that its name may have.
constexpr Interpolation filter_of(Interpolation mode) {
  if (mode == Interpolation::bilinear || mode == Interpolation::trilinear) return Interpolation::linear;
  return mode == Interpolation::bicubic ? Interpolation::cubic : mode;
}

// The float that elements of this dtype are blended in. Throws for booleans and complex numbers.
DType blending_dtype(const Term& x);
// A blend of the elements of x, in their dtype.
Tensor blend_in_dtype_of(const Term& x, const Term& blend);

// The weight of an element at this distance from a point, in a cubic blend without antialiasing.
Term cubic_weight(const Term& distance);

// How one axis is resized.
struct Resizing {
  Extent from;
  Extent to;
  bool align_corners = false;
  std::optional<double> step = std::nullopt;  // if it does not follow from the extents

  bool changes_nothing() const { return same(from, to); }
  // The distance between new elements, in old ones. It has the dtype of `like`, which is a float.
  Term step_like(const Term& like) const;
  // Where the centers of the new elements lie, if old element i has its center at i.
  Term centers(const Term& like, DType dtype) const;
};

// Four taps around each center. Those beyond an end repeat the element there. The weights have the dtype, f32
// or f64, and `like` gives the device.
Taps cubic_taps(const Term& like, const Resizing& resizing, DType dtype);
// A linear, cubic or Lanczos filter, stretched by the step if that is above 1. What lies beyond an end is
// left out, and the remaining weights are scaled to a sum of 1.
Taps antialiased_taps(const Term& x, int axis, const Resizing& resizing, Interpolation filter, DType dtype);

}  // namespace plait::detail
