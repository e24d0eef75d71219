// Resizing, with PyTorch's positions. Every mode is separable: it can be applied to one axis after another.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <span>
#include <vector>

#include <plait/manipulation.h>
#include <plait/resampling.h>
#include <plait/views.h>

#include "frontend/ops/pooling.h"
#include "frontend/ops/promotion.h"
#include "frontend/ops/resize_filters.h"
#include "frontend/ops/selection.h"
#include "ir/float_environment.h"

namespace plait {
namespace {

using detail::Call, detail::describe, detail::Positions, detail::Resizing, detail::Term;
using ir::Op;

// One for each of the last axes.
using Resizings = std::span<const Resizing>;

// Each axis that is blended at once doubles the elements that one result is made from.
constexpr size_t kMaxAxesAtOnce = 3;

bool blends(Interpolation filter) {
  return filter != Interpolation::nearest && filter != Interpolation::nearest_exact;
}

// Where each new position along an axis lies among the old ones, for the nearest and linear modes.
struct Sampling {
  Term below;  // i64
  Term above;
  Term fraction;  // of the way from one to the other
  bool keeps_extent;
};

Sampling sample(const Term& x, const Resizing& resizing, Interpolation filter, DType dtype) {
  Term place = counting_along_first(x, resizing.to, 1).cast(dtype);
  if (filter == Interpolation::nearest) {
    place = place * resizing.step_like(place);
  } else {
    place = resizing.centers(x, dtype).apply(Op::maximum, place.constant(0));
    if (filter == Interpolation::nearest_exact) place = place + 0.5;
  }
  const Term last = extent_term(x, resizing.from - 1);
  const Term below = place.cast(i64).apply(Op::minimum, last);
  return {below, (below + 1).apply(Op::minimum, last),
          (place - below.cast(dtype)).apply(Op::minimum, place.constant(1)), resizing.changes_nothing()};
}

// The old extent is `from` parts and the new one `to`, where that is a power of two. The positions then
// repeat every few elements, and are exact in floats, so views can take the place of look-ups. Those
// vectorise and tile as any stencil does.
struct Ratio {
  int64_t from;
  int64_t to;
};

std::optional<Ratio> simple_ratio(Extent from, Extent to) {
  constexpr int64_t kMaxParts = 8;
  for (int64_t new_parts = 1; new_parts <= kMaxParts && !detail::same(from, 0); new_parts *= 2) {
    for (int64_t old_parts = 1; old_parts <= kMaxParts; ++old_parts) {
      if (detail::same(from * new_parts, to * old_parts)) return Ratio{old_parts, new_parts};
    }
  }
  return std::nullopt;
}

// Element i is that at (ratio.from * i + shift) / ratio.to, or the nearest that exists. The shift is within
// two elements.
Term resampled(const Term& x, int axis, Extent extent, Ratio ratio, int64_t shift) {
  const Caller caller = x.call().caller;
  Padding padding(x.tensor().ndim(), {0, 0});
  padding[axis] = {1, 1};
  const Tensor repeated = repeat({pad({x.tensor(), caller}, padding, PadMode::edge), caller}, ratio.to, axis);
  detail::AffineView view;
  std::vector<Extent> shape;
  for (int each = 0; each < repeated.ndim(); ++each) {
    shape.push_back(each == axis ? extent : x.shape().extent(each));
    view.starts.push_back(each == axis ? shift + ratio.to : 0);
    view.mappings.push_back({each, each, each == axis ? ratio.from : 1});
  }
  return {x.call(), detail::record_view(repeated, Shape(std::span<const Extent>(shape)), view, caller)};
}

// An infinite neighbour must not show where its weight is 0.
Term mix(const Term& low, const Term& high, const Term& weight) {
  return where(weight == weight.constant(0), low, fma(weight, high, (weight.constant(1) - weight) * low));
}

Term blend_by_ratio(const Term& x, int axis, Extent extent, Ratio ratio) {
  const Call& call = x.call();
  const int64_t shift = (ratio.from + ratio.to) / 2 - ratio.to;
  const double scale = static_cast<double>(ratio.from) / static_cast<double>(ratio.to);
  const Term place = (Term::iota(call, ratio.to, x.tensor().device()).cast(x.dtype()) + 0.5) * scale + 0.5;
  const Tensor period = (place - place.apply(Op::floor)).tensor();
  // The first few positions lie before the first element, and take it alone.
  const int64_t early = (ratio.to + ratio.from - 1) / (2 * ratio.from);
  const Tensor tiled = tile({period, call.caller}, {extent / ratio.to + 1});
  const Tensor weights =
      pad({narrow({tiled, call.caller}, 0, early, extent - early), call.caller}, Padding{{early, 0}});
  const Term low = resampled(x, axis, extent, ratio, shift);
  return mix(low, resampled(x, axis, extent, ratio, shift + ratio.to),
             Term(call, spread(call, weights, axis + 1, low.shape())));
}

// Nothing, unless every axis has a simple ratio. The last axis is blended first, as a Resampler does it.
std::optional<Term> resample_by_ratios(const Term& x, Resizings resizings, Interpolation filter,
                                       DType dtype) {
  const int first = x.tensor().ndim() - static_cast<int>(resizings.size());
  std::vector<Ratio> ratios;
  for (const Resizing& resizing : resizings) {
    const std::optional<Ratio> ratio = simple_ratio(resizing.from, resizing.to);
    if (!ratio || resizing.align_corners || resizing.step) return std::nullopt;
    ratios.push_back(*ratio);
  }
  if (std::ranges::all_of(resizings, &Resizing::changes_nothing)) return std::nullopt;
  Term result = blends(filter) ? x.cast(dtype) : x;
  for (int axis = x.tensor().ndim() - 1; axis >= first; --axis) {
    const Ratio ratio = ratios[axis - first];
    const Extent extent = resizings[axis - first].to;
    if (ratio.from == ratio.to) continue;
    const int64_t shift = filter == Interpolation::nearest ? 0 : ratio.from / 2;
    result = blends(filter) ? blend_by_ratio(result, axis, extent, ratio)
                            : resampled(result, axis, extent, ratio, shift).copy();
  }
  return result;
}

// The nearest and linear modes by look-ups, along adjacent axes from `first` on.
class Resampler {
 public:
  Resampler(const Term& x, int first, Resizings resizings, Interpolation filter, DType dtype)
      : x_(x), view_(x.call(), x.tensor()), first_(first), filter_(filter), dtype_(dtype) {
    view_.keep(0, first_);
    for (const Resizing& resizing : resizings) {
      samplings_.push_back(sample(x, resizing, filter, dtype_));
      view_.broadcast(resizing.to);
    }
    view_.keep(view_.rank(), x.tensor().ndim());
  }

  // Resamples along the axes that have no positions yet.
  Term result(std::vector<Positions> positions = {}) const {
    const Call& call = x_.call();
    if (positions.size() == samplings_.size()) {
      const Term elements(call, detail::Selection(call, view_, positions).gather(x_.tensor()));
      return blends(filter_) ? elements.cast(dtype_) : elements;
    }
    const Sampling& sampling = samplings_[positions.size()];
    const int axis = first_ + static_cast<int>(positions.size());
    positions.push_back({sampling.below.tensor(), axis, axis + 1});
    Term low = result(positions);
    if (!blends(filter_) || sampling.keeps_extent) return low;
    positions.back().indices = sampling.above.tensor();
    return mix(low, result(positions),
               {call, spread(call, sampling.fraction.tensor(), axis + 1, view_.shape())});
  }

 private:
  const Term& x_;
  detail::ViewBuilder view_;
  int first_;
  Interpolation filter_;
  DType dtype_;
  std::vector<Sampling> samplings_;
};

// An outer axis whose old rows are each used twice or more has a pass of its own. The costly look-ups along
// the last axis are then made once for each old row, and not for each use of it. Either way gives the same
// bits.
Term resample_by_lookups(const Term& x, Resizings resizings, Interpolation filter, DType dtype) {
  const int first = x.tensor().ndim() - static_cast<int>(resizings.size());
  const Resizing& outer = resizings.front();
  const int rows_used = blends(filter) ? 2 : 1;
  const bool reuses_rows =
      detail::is_nonnegative(rows_used * outer.to - 2 * outer.from) == detail::Certainty::always;
  if (resizings.size() == 1 || (!reuses_rows && resizings.size() <= kMaxAxesAtOnce))
    return Resampler(x, first, resizings, filter, dtype).result();
  Term rows = resample_by_lookups(x, resizings.subspan(1), filter, dtype);
  return outer.changes_nothing() ? rows : Resampler(rows, first, resizings.first(1), filter, dtype).result();
}

detail::Taps taps_for(const Term& x, int axis, const Resizing& resizing, Interpolation filter, bool antialias,
                      DType dtype) {
  return antialias ? antialiased_taps(x, axis, resizing, filter, dtype) : cubic_taps(x, resizing, dtype);
}

// In Pillow's arithmetic, so that the pixels are the same as its own: the last axis comes first, the weights
// have 22 binary places, and each pass rounds and saturates.
Term filter_bytes(const Term& x, Resizings resizings, Interpolation filter, bool antialias) {
  constexpr int kPlaces = 22;
  const int first = x.tensor().ndim() - static_cast<int>(resizings.size());
  Term result = x;
  for (int axis = x.tensor().ndim() - 1; axis >= first; --axis) {
    if (resizings[axis - first].changes_nothing()) continue;
    detail::Taps taps = taps_for(x, axis, resizings[axis - first], filter, antialias, f64);
    taps.weights =
        (taps.weights * (1 << kPlaces) + taps.weights.constant(0.5).apply(Op::copysign, taps.weights))
            .cast(i32);
    const Term sums = filtered(result.cast(i32), axis, taps) + (1 << (kPlaces - 1));
    result = sums.apply(Op::shift_right, sums.constant(kPlaces))
                 .apply(Op::maximum, sums.constant(0))
                 .apply(Op::minimum, sums.constant(255))
                 .cast(u8);
  }
  return result;
}

Term filter_floats(const Term& x, const Shape& size, Resizings resizings, Interpolation filter,
                   bool antialias) {
  const int first = x.tensor().ndim() - static_cast<int>(resizings.size());
  Term result = x;
  for (const int axis : cheapest_axis_order(x, size)) {
    const Resizing& resizing = resizings[axis - first];
    if (!resizing.changes_nothing())
      result = filtered(result, axis, taps_for(x, axis, resizing, filter, antialias, x.dtype()));
  }
  return result;
}

// A named extent can be scaled by a fraction whose denominator is a small power of two, since that is exact.
std::optional<Ratio> as_fraction(double factor) {
  constexpr int64_t kDenominator = 1024;
  const double numerator = factor * kDenominator;
  if (numerator != std::floor(numerator) || numerator > 0x1p31) return std::nullopt;
  const int64_t common = std::gcd(static_cast<int64_t>(numerator), kDenominator);
  return Ratio{kDenominator / common, static_cast<int64_t>(numerator) / common};
}

Extent scaled_extent(const Call& call, Extent from, double factor) {
  if (from.is_number()) {
    const double scaled = std::floor(static_cast<double>(from.value()) * factor);
    if (scaled >= 0x1p62) call.fail<ShapeError>("the scale_factor ", factor, " gives too many elements");
    return static_cast<int64_t>(scaled);
  }
  const std::optional<Ratio> fraction = as_fraction(factor);
  if (!fraction) {
    call.fail<ShapeError>("cannot scale the named extent ", describe(from), " by ", factor,
                          ", which is no multiple of 1/1024: give a size");
  }
  return from * fraction->to / fraction->from;
}

std::vector<Resizing> plan_resizings(const Term& x, const Shape& size, const InterpolateOptions& options) {
  const ir::DefaultFloatEnvironment environment;
  const Call& call = x.call();
  const std::vector<double>& factors = options.scale_factor;
  const auto count = static_cast<int>(size.empty() ? factors.size() : size.size());
  if (count == 0 || count > x.tensor().ndim()) {
    call.fail<ShapeError>(
        factors.empty() || !size.empty() ? "the size " + describe(size) : "the scale_factor",
        " must name from one to all of the last axes of ", describe(x.tensor()));
  }
  if (!factors.empty() && std::ssize(factors) != count)
    call.fail<ShapeError>("the size ", describe(size), " needs ", count, " scale factors, not ",
                          factors.size());
  std::vector<Resizing> resizings;
  for (int k = 0; k < count; ++k) {
    const Extent from = x.shape().extent(k - count);
    if (!factors.empty() && !(factors[k] > 0 && std::isnormal(factors[k])))
      call.fail<Error>("a scale_factor must be positive and finite, not ", factors[k]);
    const Extent to = size.empty() ? scaled_extent(call, from, factors[k]) : size.extent(k);
    resizings.push_back({from, to, options.align_corners});
    if (factors.empty() || options.align_corners || resizings.back().changes_nothing()) continue;
    const std::optional<Ratio> fraction = as_fraction(factors[k]);
    if (!fraction || !detail::same(from * fraction->to, to * fraction->from))
      resizings.back().step = 1 / factors[k];
  }
  return resizings;
}

void check_arguments(const Term& x, const Shape& size, Interpolation mode,
                     const InterpolateOptions& options) {
  using enum Interpolation;
  const Call& call = x.call();
  const auto count = static_cast<int>(size.size());
  if (mode > area) call.fail<Error>("there is no mode ", static_cast<int>(mode));
  if ((mode == bilinear || mode == bicubic) && count != 2)
    call.fail<ShapeError>(mode == bilinear ? "bilinear" : "bicubic", " takes a size of two extents, not ",
                          describe(size));
  if (mode == trilinear && count != 3)
    call.fail<ShapeError>("trilinear takes a size of three extents, not ", describe(size));
  if ((!blends(mode) || mode == area) && (options.align_corners || options.antialias)) {
    call.fail<Error>(mode == area ? "area" : "nearest", " has no ",
                     options.align_corners ? "align_corners" : "antialias");
  }
  if (mode == lanczos && !options.antialias) call.fail<Error>("lanczos needs antialias");
  call.check_shape(size, x.dtype());
  for (int axis = -count; axis < 0; ++axis) {
    call.require<ShapeError>(detail::max(x.shape().extent(axis) - 1, -size.extent(axis)), [&] {
      return absl::StrCat("axis ", x.tensor().ndim() + axis, " of ", describe(x.tensor()),
                          " has no elements to resample");
    });
  }
}

}  // namespace

Tensor interpolate(Arg x, const Shape& size, Interpolation mode, bool align_corners) {
  return interpolate(x, size, mode, InterpolateOptions{.align_corners = align_corners});
}

Tensor interpolate(Arg x, const Shape& size, Interpolation mode, const InterpolateOptions& options) {
  const Term source("interpolate", x);
  const std::vector<Resizing> resizings = plan_resizings(source, size, options);
  detail::ExtentList extents;
  for (const Resizing& resizing : resizings) extents.push_back(resizing.to);
  const Shape new_size(extents);
  check_arguments(source, new_size, mode, options);

  const Interpolation filter = detail::filter_of(mode);
  const DType dtype = blends(filter) ? blending_dtype(source) : f32;
  if (filter == Interpolation::area)
    return blend_in_dtype_of(source, adaptive_mean(source.cast(dtype), new_size));
  if (filter == Interpolation::cubic || options.antialias) {
    if (std::ranges::all_of(resizings, &Resizing::changes_nothing)) return source.copy().tensor();
    if (source.dtype() == u8) return filter_bytes(source, resizings, filter, options.antialias).tensor();
    return blend_in_dtype_of(
        source, filter_floats(source.cast(dtype), new_size, resizings, filter, options.antialias));
  }
  std::optional<Term> result = resample_by_ratios(source, resizings, filter, dtype);
  if (!result) result = resample_by_lookups(source, resizings, filter, dtype);
  return blends(filter) ? blend_in_dtype_of(source, *result) : result->tensor();
}

}  // namespace plait
