// Resize, and sampling at the points of a grid.
#include <algorithm>
#include <cmath>

#include "onnx_import/operators.h"

namespace plait::onnx_import {
namespace {

// One axis of a Resize. The scale is a formula of the extents if sizes were given.
struct ResizedAxis {
  int axis;
  Extent length;
  Tensor scale;                  // f32, of rank 0
  std::optional<double> factor;  // the same, if it is a constant
  std::optional<std::pair<Tensor, Tensor>> region = none;
};

// Resamples one axis at a time, by look-ups at each new element's taps.
class Resizer {
 public:
  explicit Resizer(Node& n)
      : device_(n.device()),
        mode_(n.choice("mode", {"nearest", "linear", "cubic"})),
        mapping_(n.choice("coordinate_transformation_mode",
                          {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                           "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"})),
        rounding_(n.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
        cubic_(n.real("cubic_coeff_a", -0.75)),
        fill_(n.real("extrapolation_value", 0)),
        excludes_outside_(n.flag("exclude_outside")),
        antialiases_(n.flag("antialias")) {}

  // Upsample, and Resize before opset 11.
  void use_first_definition() {
    mapping_ = "asymmetric";
    rounding_ = "floor";
  }
  bool crops() const { return mapping_ == "tf_crop_and_resize"; }

  Tensor resize(const Tensor& given, const std::vector<ResizedAxis>& axes) const {
    const bool is_nearest = mode_ == "nearest";
    Tensor x = is_nearest ? given : is_float(given.dtype()) ? widened(given) : given.astype(f32);
    Tensor is_outside = zeros({}, boolean, device_);
    for (const ResizedAxis& each : axes) {
      const Extent old = x.extent(each.axis);
      if (each.factor == 1 && !crops() && mapping_ != "tf_half_pixel_for_nn") continue;
      if (is_nearest && repeats_elements(each)) {
        x = repeat(x, static_cast<int64_t>(*each.factor), each.axis);
        continue;
      }
      const Tensor places = sources(each, old);
      x = is_nearest ? take(x, clip(nearest(places), 0, old - 1), each.axis) : filtered(x, each, places);
      if (crops()) is_outside = is_outside | along((places < 0) | (places > old - 1), x, each.axis);
    }
    if (crops()) x = where(is_outside, full({}, fill_, f32, device_).astype(x.dtype()), x);
    return (is_nearest || is_float(given.dtype()) ? x : round(x)).astype(given.dtype());
  }

 private:
  bool repeats_elements(const ResizedAxis& each) const {
    if (!each.factor || *each.factor < 1 || *each.factor > 1024 || *each.factor != std::floor(*each.factor))
      return false;
    return mapping_ == "asymmetric" ? rounding_ == "floor"
                                    : mapping_ == "half_pixel" && rounding_.starts_with("round");
  }

  // Where each new element lies among the old ones. Each step is rounded as in ONNX Runtime, since a
  // tie between two nearest elements depends on it.
  Tensor sources(const ResizedAxis& each, Extent old) const {
    const Tensor steps = arange(each.length, f32, device_);
    const Tensor from = full({}, old, f32, device_);
    const Tensor to = full({}, each.length, f32, device_);
    const Tensor centered = (steps + 0.5) / each.scale - 0.5;
    if (mapping_ == "half_pixel") return centered;
    if (mapping_ == "half_pixel_symmetric") {
      const Tensor offset = from / 2 * (1 - to / (each.scale * from));
      return (offset.astype(f64) + (steps.astype(f64) + 0.5) / each.scale.astype(f64) - 0.5).astype(f32);
    }
    if (mapping_ == "pytorch_half_pixel") return where(to > 1, centered, 0);
    if (mapping_ == "asymmetric") return steps / each.scale;
    if (mapping_ == "tf_half_pixel_for_nn") return (steps + 0.5) / each.scale;
    if (mapping_ == "align_corners") return where(to > 1, steps * (from - 1) / (to - 1), 0);
    const auto& [start, end] = each.region.value();
    return where(to > 1, start * (from - 1) + steps * (end - start) * (from - 1) / (to - 1),
                 (start + end) * (from - 1) / 2);
  }

  Tensor nearest(const Tensor& places) const {
    if (rounding_ == "floor") return floor(places).astype(i64);
    if (rounding_ == "ceil") return ceil(places).astype(i64);
    // What misses the middle only by rounding errors is a tie.
    constexpr double kHalf = 0.5 + 1e-6;
    const Tensor wide = places.astype(f64);
    return (rounding_ == "round_prefer_floor" ? ceil(wide - kHalf) : floor(wide + kHalf)).astype(i64);
  }

  Tensor weight_at(const Tensor& d) const {
    if (mode_ == "linear") return maximum(1 - d, 0);
    const Tensor near = ((cubic_ + 2) * d - (cubic_ + 3)) * d * d + 1;
    return where(d <= 1, near, where(d < 2, cubic_ * (((d - 5) * d + 8) * d - 4), 0));
  }

  Tensor filtered(const Tensor& x, const ResizedAxis& each, const Tensor& places) const {
    constexpr double kMostTaps = 1 << 16;
    if (antialiases_ && !each.factor) refuse("antialias needs a scale that is the same in every call");
    const double narrowing = antialiases_ ? std::min(*each.factor, 1.0) : 1;
    const double radius = std::ceil((mode_ == "linear" ? 1 : 2) / narrowing);
    if (!(radius <= kMostTaps)) refuse("it shrinks an axis too far");
    const auto reach = static_cast<int64_t>(radius);
    const Extent old = x.extent(each.axis);
    const Tensor taps = floor(places).unsqueeze(1) + arange(1 - reach, reach + 1, 1, f32, device_);
    Tensor weights = weight_at(abs(taps - places.unsqueeze(1)) * narrowing);
    if (excludes_outside_) weights = where((taps >= 0) & (taps <= old - 1), weights, 0);
    if (excludes_outside_ || antialiases_) weights = weights / weights.sum(1, keepdims);
    Extents shape(x.ndim() + 1 - each.axis, 1);
    shape[0] = each.length;
    shape[1] = 2 * reach;
    return (take(x, clip(taps.astype(i64), 0, old - 1), each.axis) * weights.astype(x.dtype()).reshape(shape))
        .sum(each.axis + 1);
  }

  Device device_;
  std::string_view mode_;
  std::string_view mapping_;
  std::string_view rounding_;
  double cubic_;
  double fill_;
  bool excludes_outside_;
  bool antialiases_;
};

Extent whole_number(const Tensor& x) { return as_extents(floor(x).astype(i64)).front(); }

std::vector<ResizedAxis> by_scales(const Tensor& x, const std::vector<int>& axes, const Tensor& scales) {
  const std::vector<double> known =
      scales.is_traced() ? std::vector<double>() : constant_reals(scales, "scales");
  std::vector<ResizedAxis> found;
  for (size_t k = 0; k < axes.size(); ++k) {
    const std::optional<double> factor = known.empty() ? none : std::optional(known.at(k));
    if (factor && !(*factor > 0)) refuse("a scale must be positive");
    const Tensor scale = factor ? full({}, *factor, f32, x.device()) : scales[k];
    const Extent old = x.extent(axes[k]);
    found.push_back({axes[k], factor == 1 ? old : whole_number(scale * old), scale, factor});
  }
  return found;
}

std::vector<ResizedAxis> by_sizes(const Tensor& x, const std::vector<int>& axes, const Extents& sizes,
                                  std::string_view policy) {
  std::vector<ResizedAxis> found;
  Tensors scales;
  for (size_t k = 0; k < axes.size(); ++k) {
    const Extent old = x.extent(axes[k]);
    scales.push_back(is_same(sizes[k], old) ? ones({}, f32, x.device())
                                            : full({}, sizes[k], f32, x.device()) / old);
    found.push_back({axes[k], sizes[k], scales.back(), none});
    for (const int64_t factor : {1, 2, 3, 4, 8}) {
      if (is_same(sizes[k], old * factor)) found.back().factor = factor;
    }
  }
  for (ResizedAxis& each : found) {
    if (policy != "stretch") {
      const Tensor scale = policy == "not_larger" ? stack(scales).min() : stack(scales).max();
      each = {each.axis, whole_number(scale * x.extent(each.axis) + 0.5), scale, none};
    }
    if (!each.factor && !each.scale.is_traced()) each.factor = each.scale.item<double>();
  }
  return found;
}

Tensor resized(Node& n) {
  Resizer resizer(n);
  const Tensor& x = n[0];
  const std::vector<int> axes = n.has_attribute("axes") ? axes_of(x, n.integers("axes")) : axes_from(x, 0);
  const auto is_given = [&](size_t input) {
    return n.has(input) && !is_same(product(extents_of(n[input])), 0);
  };
  const auto per_axis = [&](size_t input) { return reshaped(n[input], {axes.size()}); };
  const std::string_view policy =
      n.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (is_given(2) == is_given(3)) refuse("it takes either scales or sizes");
  std::vector<ResizedAxis> found =
      is_given(2) ? by_scales(x, axes, per_axis(2)) : by_sizes(x, axes, as_extents(per_axis(3)), policy);
  n.value(1);  // The region counts only in a crop.
  for (size_t k = 0; resizer.crops() && k < axes.size(); ++k) {
    const Tensor region = reshaped(n[1], {2, axes.size()}).astype(f32);
    found[k].region = {region[{0, k}], region[{1, k}]};
  }
  return resizer.resize(x, found);
}

Tensor upsampled(Node& n) {
  Resizer resizer(n);
  resizer.use_first_definition();
  const Tensor scales = n.has(1) ? n[1] : tensor(n.reals("scales"));
  return resizer.resize(n[0], by_scales(n[0], axes_from(n[0], 0), reshaped(scales, {n[0].ndim()})));
}

Tensor grid_sampled(Node& n) {
  const std::string_view mode = n.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  const std::string_view outside = n.choice("padding_mode", {"zeros", "border", "reflection"});
  const GridSampleOptions options{mode == "nearest"         ? Interpolation::nearest
                                  : mode.ends_with("cubic") ? Interpolation::cubic
                                                            : Interpolation::linear,
                                  outside == "zeros"    ? GridPadding::zeros
                                  : outside == "border" ? GridPadding::border
                                                        : GridPadding::reflection,
                                  n.flag("align_corners")};
  return grid_sample(n[0], conform(conform(n[1], 0, n[0].extent(0)), -1, n[0].ndim() - 2), options);
}

Tensor grid_of(Node& n) {
  const Extents size = as_extents(n[1]);
  return affine_grid(conform(n[0], 0, size.at(0)), size, n.flag("align_corners"));
}

}  // namespace

Operators resampling_operators() {
  return {
      {"AffineGrid", "align_corners", grid_of},
      {"GridSample", "align_corners mode padding_mode", grid_sampled},
      {"Resize",
       "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value "
       "keep_aspect_ratio_policy mode nearest_mode",
       resized, 11},
      {"Upsample", "mode scales", upsampled, 7},
  };
}

}  // namespace plait::onnx_import
