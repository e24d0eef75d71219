// Resampling, with PyTorch's positions and in its arithmetic.
#include <algorithm>
#include <optional>
#include <vector>

#include <plait/indexing.h>
#include <plait/manipulation.h>
#include <plait/views.h>

#include "frontend/ops/promotion.h"
#include "frontend/ops/selection.h"
#include "frontend/ops/term.h"

namespace plait {
namespace {

using detail::Call, detail::describe, detail::Positions, detail::Term;
using ir::Op;

// Each axis doubles the elements that one result is made from.
constexpr int kMaxLinearAxes = 3;

// Where each new position along an axis lies among the old ones.
struct Sampling {
  Term below;  // i64
  Term above;
  Term fraction;  // of the way from one to the other
  bool keeps_extent;
};

Sampling sample(const Term& x, int axis, Extent to, Interpolation mode, bool align_corners, DType dtype) {
  const Call& call = x.call();
  const Device device = x.tensor().device();
  const Extent from = x.shape().extent(axis);
  Term place = Term::iota(call, to, device).cast(dtype);
  const double less = align_corners ? 1 : 0;
  const Term scale = place.count(from, less) / place.count(to, less).apply(Op::maximum, place.constant(1));
  if (mode == Interpolation::nearest || align_corners) {
    place = place * scale;
  } else {
    place = fma(place + 0.5, scale, place.constant(-0.5)).apply(Op::maximum, place.constant(0));
  }
  const Term last(call, filled_with(call, {from - 1, call.caller}, i64, {}, device));
  const Term below = place.cast(i64).apply(Op::minimum, last);
  return {below, (below + 1).apply(Op::minimum, last),
          (place - below.cast(dtype)).apply(Op::minimum, place.constant(1)), detail::same(from, to)};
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
std::optional<Term> resample_by_ratios(const Term& x, const Shape& size, Interpolation mode, DType dtype) {
  const int first = x.tensor().ndim() - static_cast<int>(size.size());
  std::vector<Ratio> ratios;
  for (int axis = first; axis < x.tensor().ndim(); ++axis) {
    const std::optional<Ratio> ratio = simple_ratio(x.shape().extent(axis), size.extent(axis - first));
    if (!ratio) return std::nullopt;
    ratios.push_back(*ratio);
  }
  if (std::ranges::all_of(ratios, [](Ratio ratio) { return ratio.from == ratio.to; })) return std::nullopt;
  std::optional<Term> result(mode == Interpolation::nearest ? x : x.cast(dtype));
  for (int axis = x.tensor().ndim() - 1; axis >= first; --axis) {
    const Ratio ratio = ratios[axis - first];
    const Extent extent = size.extent(axis - first);
    if (ratio.from == ratio.to) continue;
    result.emplace(mode == Interpolation::nearest ? resampled(*result, axis, extent, ratio, 0).copy()
                                                  : blend_by_ratio(*result, axis, extent, ratio));
  }
  return result;
}

class Resampler {
 public:
  Resampler(const Term& x, const Shape& size, Interpolation mode, bool align_corners, DType dtype)
      : x_(x),
        view_(x.call(), x.tensor()),
        first_(x.tensor().ndim() - static_cast<int>(size.size())),
        dtype_(dtype) {
    view_.keep(0, first_);
    for (const Extent extent : detail::extents_of(size)) {
      samplings_.push_back(sample(x, view_.rank(), extent, mode, align_corners, dtype_));
      view_.broadcast(extent);
    }
  }

  Tensor nearest() const {
    std::vector<Positions> positions;
    for (const Sampling& sampling : samplings_) positions.push_back(next(positions, sampling.below));
    return elements_at(positions);
  }

  // Blends along the axes that have no positions yet.
  Term blend(std::vector<Positions> positions) const {
    const Call& call = x_.call();
    if (positions.size() == samplings_.size()) return Term(call, elements_at(positions)).cast(dtype_);
    const Sampling& sampling = samplings_[positions.size()];
    positions.push_back(next(positions, sampling.below));
    Term low = blend(positions);
    if (sampling.keeps_extent) return low;
    positions.back().indices = sampling.above.tensor();
    const Term high = blend(positions);
    const Term weight(call,
                      spread(call, sampling.fraction.tensor(), positions.back().end_axis, view_.shape()));
    return mix(low, high, weight);
  }

 private:
  Positions next(const std::vector<Positions>& earlier, const Term& indices) const {
    const int axis = first_ + static_cast<int>(earlier.size());
    return {indices.tensor(), axis, axis + 1};
  }

  Tensor elements_at(const std::vector<Positions>& positions) const {
    return detail::Selection(x_.call(), view_, positions).gather(x_.tensor());
  }

  const Term& x_;
  detail::ViewBuilder view_;
  int first_;  // of the axes that are resampled
  DType dtype_;
  std::vector<Sampling> samplings_;
};

void check_arguments(const Call& call, const Tensor& x, const Shape& size, Interpolation mode,
                     bool align_corners) {
  const auto count = static_cast<int>(size.size());
  if (count == 0 || count > x.ndim())
    call.fail<ShapeError>("the size ", describe(size), " must name from one to all of the last axes of ",
                          describe(x));
  if (mode == Interpolation::bilinear && count != 2)
    call.fail<ShapeError>("bilinear takes a size of two extents, not ", describe(size));
  if (mode == Interpolation::linear && count > kMaxLinearAxes)
    call.fail<ShapeError>("linear takes a size of at most ", kMaxLinearAxes, " extents, not ",
                          describe(size));
  if (mode == Interpolation::nearest && align_corners) call.fail<Error>("nearest has no align_corners");
  if (mode != Interpolation::nearest && x.dtype() == boolean)
    call.fail<DTypeError>("cannot blend the elements of ", describe(x), ": convert with astype");
  call.check_shape(size, x.dtype());
  for (int axis = -count; axis < 0; ++axis) {
    call.require<ShapeError>(detail::max(x.shape().extent(axis) - 1, -size.extent(axis)), [&] {
      return absl::StrCat("axis ", x.ndim() + axis, " of ", describe(x), " has no elements to resample");
    });
  }
}

}  // namespace

Tensor interpolate(Arg x, const Shape& size, Interpolation mode, bool align_corners) {
  const Term source("interpolate", x);
  check_arguments(source.call(), source.tensor(), size, mode, align_corners);
  const bool is_wide =
      source.dtype() == f64 || (!detail::is_float(source.dtype()) && detail::byte_size(source.dtype()) >= 4);
  const DType dtype = is_wide && mode != Interpolation::nearest ? f64 : f32;
  std::optional<Term> result = align_corners ? std::nullopt : resample_by_ratios(source, size, mode, dtype);
  if (!result) {
    const Resampler resampler(source, size, mode, align_corners, dtype);
    result.emplace(mode == Interpolation::nearest ? Term(source.call(), resampler.nearest())
                                                  : resampler.blend({}));
  }
  if (mode == Interpolation::nearest) return result->tensor();
  const Term& blended = *result;
  return (detail::is_float(source.dtype()) ? blended : blended.apply(Op::round))
      .cast(source.dtype())
      .tensor();
}

}  // namespace plait
