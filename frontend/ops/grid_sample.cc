// Sampling at the points of a grid is a weighted sum of look-ups, so its gradients are those of the
// primitives.
#include <optional>
#include <vector>

#include <plait/resampling.h>

#include "frontend/ops/promotion.h"
#include "frontend/ops/resize_filters.h"
#include "frontend/ops/selection.h"

namespace plait {
namespace {

using detail::Call, detail::describe, detail::Term, detail::ViewBuilder;
using ir::Op;

constexpr int kMaxSpatialAxes = 3;

struct AxisTaps {
  Term positions;  // i64, and perhaps outside the axis
  Term weights;
};

// One spatial axis of the source. Places along it are floats, and element i has its center at i.
class SampledAxis {
 public:
  SampledAxis(Extent extent, const GridSampleOptions& options) : extent_(extent), options_(options) {}

  Term place_of(const Term& coordinate) const {
    const Term scaled = (coordinate + 1) * (span(coordinate) * 0.5);
    return options_.align_corners ? scaled : scaled + -0.5;
  }

  Term nearest(const Term& place) const { return bounded(place).apply(Op::round).cast(i64); }

  // `numbers` counts the taps. All of a place's taps follow cheaply from one position and one fraction, so
  // those are all that has to be stored for the channels to share.
  AxisTaps linear_taps(const Term& given, const Term& numbers) const {
    const Term place = bounded(given), below = place.apply(Op::floor), is_above = numbers.cast(place.dtype());
    return {below.cast(i64) + numbers, fma(place - below, is_above * 2 + -1, -is_above + 1)};
  }

  // Here the padding applies to each tap, and not to the place.
  AxisTaps cubic_taps(const Term& place, const Term& numbers) const {
    const Term below = place.apply(Op::floor), fraction = place - below;
    const Term shifts = numbers.cast(place.dtype()) + -1;
    return {bounded(below + shifts).cast(i64), cubic_weight(abs(shifts - fraction))};
  }

  Term is_inside(const Term& position) const {
    return position.bitcast(u64) < extent_term(position, extent_).bitcast(u64);  // as no negative one is
  }

 private:
  // Where the padding takes a place. With zeros, one that is far outside only comes nearer, which keeps its
  // weights finite. NaN goes to the lower bound, and nothing at or beyond a bound has a gradient.
  Term bounded(const Term& given) const {
    const bool pads_with_zeros = options_.padding_mode == GridPadding::zeros;
    const Term place = options_.padding_mode == GridPadding::reflection ? reflected(given) : given;
    const Term lower = place.constant(pads_with_zeros ? -2 : 0),
               upper = place.count(extent_, pads_with_zeros ? 0 : 1);
    return where(lower < place, where(place < upper, place, upper), lower);
  }

  // The distance between the coordinates -1 and 1.
  Term span(const Term& like) const { return like.count(extent_, options_.align_corners ? 1 : 0); }

  Term reflected(const Term& place) const {
    const double start = options_.align_corners ? 0 : -0.5;
    const Term period = span(place) * 2, distance = abs(place + -start);
    const Term phase = distance - (distance / period).apply(Op::floor) * period;
    return phase.apply(Op::minimum, period - phase) + start;
  }

  Extent extent_;
  const GridSampleOptions& options_;
};

// It works in the space [batch, channels, taps along each spatial axis..., points...].
class GridSampler {
 public:
  GridSampler(const Term& x, const Term& grid, const GridSampleOptions& options)
      : x_(x), grid_(grid), options_(options), rank_(x.tensor().ndim() - 2) {}

  Term nearest() const {
    std::vector<Term> positions;
    for (int k = 0; k < rank_; ++k) {
      const SampledAxis axis = sampled_axis(k);
      positions.push_back(axis.nearest(axis.place_of(coordinates(k, 0))));
    }
    return elements_at(x_, positions);
  }

  Term blend(bool is_cubic) const {
    std::vector<Term> positions;
    std::optional<Term> weights;
    for (int k = 0; k < rank_; ++k) {
      const SampledAxis axis = sampled_axis(k);
      const Term place = axis.place_of(coordinates(k, rank_));
      const Term numbers = counting_along_first(x_, is_cubic ? 4 : 2, 2 * rank_ - k);
      const AxisTaps taps = is_cubic ? axis.cubic_taps(place, numbers) : axis.linear_taps(place, numbers);
      positions.push_back(taps.positions);
      weights = weights ? *weights * taps.weights : taps.weights;
    }
    const ir::VariableSet tap_axes = ir::VariableSet::below(2 + rank_) - ir::VariableSet::below(2);
    return (elements_at(x_.cast(grid_.dtype()), positions) * *weights)
        .reduce(ir::Combiner::sum, tap_axes, KeepDims::no);
  }

 private:
  SampledAxis sampled_axis(int k) const { return {x_.shape().extent(2 + k), options_}; }

  // Along spatial axis k, with extent 1 for the channels and for so many axes of taps.
  Term coordinates(int k, int tap_axes) const {
    ViewBuilder view(x_.call(), grid_.tensor());
    view.map_axis(0, x_.shape().extent(0));
    while (view.rank() < 2 + tap_axes) view.broadcast(1);
    view.keep(1, 1 + rank_);
    view.start_at(1 + rank_, rank_ - 1 - k);
    return {x_.call(), view.finish()};
  }

  // There is a position for each spatial axis. The element is 0 where one of them is outside.
  Term elements_at(const Term& x, const std::vector<Term>& positions) const {
    const Call& call = x.call();
    Term is_inside = sampled_axis(0).is_inside(positions[0]);
    std::vector<detail::Positions> lookups;
    for (int k = 0; k < rank_; ++k) {
      if (k > 0) is_inside = is_inside & sampled_axis(k).is_inside(positions[k]);
      lookups.push_back({positions[k].tensor(), 2 + k, positions[k].tensor().ndim()});
    }
    ViewBuilder view(call, x.tensor());
    view.keep(0, 2);
    while (view.rank() < is_inside.tensor().ndim()) view.broadcast(is_inside.shape().extent(view.rank()));
    const Term elements(call, detail::Selection(call, view, lookups).gather(x.tensor()));
    return where(is_inside, elements, elements.constant(0));
  }

  const Term& x_;
  const Term& grid_;
  const GridSampleOptions& options_;
  int rank_;
};

void check_grid(const Call& call, const Tensor& x, const Tensor& grid) {
  call.check_same_device(x, call.defined(grid));
  const int rank = x.ndim() - 2;
  if (rank < 1 || rank > kMaxSpatialAxes)
    call.fail<ShapeError>("the input must be [batch, channels] and one to three spatial axes, and is ",
                          describe(x));
  if (grid.ndim() != x.ndim() || !call.agree(grid.extent(0), x.extent(0)) ||
      !call.agree(grid.extent(-1), rank)) {
    call.fail<ShapeError>("the grid for ", describe(x), " must have its batch, then ", rank,
                          rank == 1 ? " axis" : " axes", " of points, and a last axis of ", rank, ", and is ",
                          describe(grid));
  }
  if (!detail::is_float(grid.dtype()))
    call.fail<DTypeError>("the grid must hold floats, and is ", describe(grid));
  for (int axis = 2; axis < x.ndim(); ++axis) {
    call.require<ShapeError>(x.extent(axis) - 1, [&] {
      return absl::StrCat("axis ", axis, " of ", describe(x), " has no elements to sample");
    });
  }
}

}  // namespace

Tensor grid_sample(Arg x, const Tensor& grid, const GridSampleOptions& options) {
  using enum Interpolation;
  const Term source("grid_sample", x);
  const Call& call = source.call();
  check_grid(call, source.tensor(), grid);
  const Interpolation filter = detail::filter_of(options.mode);
  if (filter != nearest && filter != linear && filter != cubic)
    call.fail<Error>("the mode must be nearest, linear or cubic");
  const bool is_wide =
      grid.dtype() == f64 || (filter == nearest ? source.dtype() : blending_dtype(source)) == f64;
  const Term points(call, promoted(call, grid, is_wide ? f64 : f32));
  if (filter == nearest) return GridSampler(source, points, options).nearest().tensor();
  return blend_in_dtype_of(source, GridSampler(source, points, options).blend(filter == cubic));
}

Tensor affine_grid(Arg theta, const Shape& size, bool align_corners) {
  const Term given("affine_grid", theta);
  const Call& call = given.call();
  const int rank = static_cast<int>(size.size()) - 2;
  if (rank < 1 || rank > kMaxSpatialAxes)
    call.fail<ShapeError>("the size must be [batch, channels] and one to three spatial extents, and is ",
                          describe(size));
  call.check_shape(size, u8);
  const Tensor& matrices = given.tensor();
  if (matrices.ndim() != 3 || !call.agree(matrices.extent(0), size.extent(0)) ||
      !call.agree(matrices.extent(1), rank) || !call.agree(matrices.extent(2), rank + 1)) {
    call.fail<ShapeError>("the size ", describe(size), " needs a theta of ",
                          describe(Shape{size.extent(0), rank, rank + 1}), ", not ", describe(matrices));
  }
  if (!detail::is_float(given.dtype()))
    call.fail<DTypeError>("theta must hold floats, and is ", describe(matrices));

  const Term wide = given.cast(detail::working_dtype(given.dtype()));
  const auto column = [&](int number) {
    ViewBuilder view(call, wide.tensor());
    view.keep(0);
    while (view.rank() <= rank) view.broadcast(1);
    view.map_axis(1, rank);
    view.start_at(2, number);
    return Term(call, view.finish());
  };
  Term points = column(rank);
  for (int k = 0; k < rank; ++k) {
    const Extent extent = size.extent(2 + k);
    const Term counted = counting_along_first(wide, extent, rank - k + 1).cast(wide.dtype());
    const Term coordinates = (counted * 2 - counted.count(extent, 1)) /
                             counted.count(detail::max(extent - (align_corners ? 1 : 0), 1));
    points = points + coordinates * column(rank - 1 - k);
  }
  return points.cast(given.dtype()).tensor();
}

}  // namespace plait
