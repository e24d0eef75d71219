// A transposed convolution that multiplies no inserted zeros, and adds up no overlapping windows.
//
// Along an axis, write a position of the image as cell * stride + phase. The taps that reach it depend only
// on its phase, so each phase is an ordinary convolution of the response, with a stride of 1 and with those
// taps. The phases are then interleaved.
#include <algorithm>
#include <numeric>
#include <vector>

#include "frontend/ops/contraction.h"
#include "frontend/ops/convolution_products.h"
#include "frontend/ops/view_builder.h"

namespace plait::detail {
namespace {

// A kernel unrolls a last axis up to this long, and interleaves its parts in registers.
constexpr int64_t kMaxUnrolledPhases = 4;

// Adjacent phases that read the same elements of the response, and so share one product. With no dilation an
// axis has at most three runs that have taps, whatever its stride.
struct PhaseRun {
  int64_t first_phase = 0;
  int64_t phases = 1;
  int64_t first_tap = 0;  // of the first phase. Each next phase has the next taps
  Extent taps = 0;        // of each phase
  int64_t shift = 0;      // A cell's first tap reads the response this far after the cell's own number.
};

struct PhasedAxis {
  int64_t phases;
  Extent cells;
  int64_t tap_step;                 // between the taps of one phase
  int64_t response_step;            // how much earlier each of them reads the response than the one before
  std::vector<PhaseRun> runs = {};  // in order, with all phases
};

// Those that some tap reaches, in any order.
std::vector<PhaseRun> runs_with_taps(const Call& call, const ConvGeometry::Axis& axis, int64_t tap_step,
                                     Extent weight_size) {
  if (axis.stride == 1) return {{.taps = weight_size, .shift = axis.padding}};
  const int64_t size = weight_size.value(call.caller);
  const int64_t first_taps = std::min(size, tap_step);
  std::vector<PhaseRun> runs;
  for (int64_t tap = 0; tap < first_taps; tap += runs.back().phases) {
    const Extent position = call.multiply(tap, axis.dilation) - axis.padding;
    const int64_t phase = modulo(position, axis.stride).value();
    const int64_t end_of_as_many = tap < size % tap_step ? size % tap_step : first_taps;
    runs.push_back({.first_phase = phase,
                    .phases = axis.dilation > 1 ? 1 : std::min(axis.stride - phase, end_of_as_many - tap),
                    .first_tap = tap,
                    .taps = (size - tap - 1) / tap_step + 1,
                    .shift = -(position / axis.stride).value()});
  }
  return runs;
}

PhasedAxis split_into_phases(const Call& call, const ConvGeometry::Axis& axis, Extent size, Extent length) {
  const int64_t common = std::gcd(axis.stride, axis.dilation);
  PhasedAxis split{.phases = length.is_number() ? std::min(axis.stride, length.value()) : axis.stride,
                   .cells = (length - 1) / axis.stride + 1,
                   .tap_step = axis.stride / common,
                   .response_step = axis.dilation / common};
  std::vector<PhaseRun> runs = runs_with_taps(call, axis, split.tap_step, size);
  std::ranges::sort(runs, {}, &PhaseRun::first_phase);
  int64_t next = 0;
  for (PhaseRun& run : runs) {
    if (run.first_phase >= split.phases) break;
    if (run.first_phase > next) split.runs.push_back({.first_phase = next, .phases = run.first_phase - next});
    run.phases = std::min(run.phases, split.phases - run.first_phase);
    next = run.first_phase + run.phases;
    split.runs.push_back(run);
  }
  if (next < split.phases) split.runs.push_back({.first_phase = next, .phases = split.phases - next});
  return split;
}

bool has_taps(const PhaseRun& run) { return !same(run.taps, 0); }

// Its results are [batch, group, channel in the group, cell, phase, cell, phase...].
class PhasedImage {
 public:
  PhasedImage(const Term& response, const Term& weight, const ConvGeometry& geometry,
              std::span<const PhasedAxis> axes)
      : call_(response.call()),
        response_(response),
        weight_(weight),
        axes_(axes),
        groups_(geometry.groups),
        rank_(geometry.rank()),
        channel_(geometry.channel_axis(response)) {}

  // The chosen runs of the first axes, and all phases of the others.
  Term assemble(std::vector<PhaseRun>& chosen) const {
    if (!std::ranges::all_of(chosen, has_taps)) return response_.constant(0, shape_for(chosen));
    if (chosen.size() == axes_.size()) return interleaved(multiply(chosen));
    const PhasedAxis& axis = axes_[chosen.size()];
    const int phase_axis = channel_ + 3 + 2 * static_cast<int>(chosen.size());
    const bool is_last = chosen.size() + 1 == axes_.size();
    Tensors parts;
    for (const PhaseRun& run : axis.runs) {
      chosen.push_back(run);
      const Term part = assemble(chosen);
      chosen.pop_back();
      const int64_t width = is_last ? width_of_last_parts(run) : run.phases;
      for (int64_t first = 0; first < run.phases; first += width)
        parts.push_back(
            narrow_view(call_, part.tensor(), phase_axis, first, std::min(width, run.phases - first)));
    }
    return {call_, record_concat(parts, phase_axis, shape_for(chosen), call_.caller)};
  }

 private:
  // Phases along the last axis always go through a concat of several parts. Otherwise the product would store
  // them interleaved itself, and its vectors would run along the phases instead of the cells.
  int64_t width_of_last_parts(const PhaseRun& run) const {
    const int64_t phases = axes_.back().phases;
    return phases <= kMaxUnrolledPhases ? 1 : std::min(run.phases, phases - phases / 2);
  }

  Shape shape_for(std::span<const PhaseRun> chosen) const {
    ExtentList extents = extents_of(Shape(words_of(response_.shape()).first(channel_)));
    extents.insert(extents.end(), {groups_, weight_.shape().extent(1)});
    for (size_t k = 0; k < axes_.size(); ++k)
      extents.insert(extents.end(), {axes_[k].cells, k < chosen.size() ? chosen[k].phases : axes_[k].phases});
    Shape shape(extents);
    call_.check_shape(shape, response_.dtype());
    return shape;
  }

  // Over [batch, group, in in the group, phase..., cell...], and a depth of the taps and `out`. The taps are
  // its innermost loops only if they are adjacent in the weight. Otherwise they would be packed a few at a
  // time. They run from the last to the first, so that the windows slide as a convolution's do.
  Term multiply(std::span<const PhaseRun> runs) const {
    const Extent outs = weight_.shape().extent(0) / groups_;
    const int64_t group_step = groups_ > 1 ? outs.value(call_.caller) : 1;
    ExtentList before;
    ExtentList lengths;
    for (int k = 0; k < rank_; ++k) {
      before.push_back(max(call_.multiply(runs[k].taps - 1, axes_[k].response_step) - runs[k].shift, 0));
      lengths.push_back(call_.add(before[k] + runs[k].shift, axes_[k].cells));
    }
    const Term padded = padded_to_reach(response_, before, lengths);

    ViewBuilder windows(call_, padded.tensor());
    ViewBuilder filters(call_, weight_.tensor());
    windows.keep(0, channel_);
    if (channel_ > 0) filters.broadcast(response_.shape().extent(0));
    windows.map_axis(channel_, groups_, group_step);
    filters.map_axis(0, groups_, group_step);
    windows.broadcast(weight_.shape().extent(1));
    filters.keep(1);
    for (int k = 0; k < rank_; ++k) {
      windows.broadcast(runs[k].phases);
      filters.start_at(2 + k, runs[k].first_tap + (runs[k].taps - 1) * axes_[k].tap_step);
      filters.map_axis(2 + k, runs[k].phases);
    }
    for (int k = 0; k < rank_; ++k) {
      windows.start_at(channel_ + 1 + k,
                       before[k] + runs[k].shift - (runs[k].taps - 1) * axes_[k].response_step);
      windows.map_axis(channel_ + 1 + k, axes_[k].cells);
      filters.broadcast(axes_[k].cells);
    }
    const auto add_outs = [&] {
      windows.map_axis(channel_, outs);
      filters.map_axis(0, outs);
    };
    const bool has_adjacent_taps = axes_.back().tap_step == 1;
    if (has_adjacent_taps) add_outs();
    for (int k = 0; k < rank_; ++k) {
      windows.map_axis(channel_ + 1 + k, runs[k].taps, axes_[k].response_step);
      filters.map_axis(2 + k, runs[k].taps, -axes_[k].tap_step);
    }
    if (!has_adjacent_taps) add_outs();
    return contract(ir::Combiner::dot, {call_, filters.finish()}, {call_, windows.finish()}, rank_ + 1);
  }

  Term interleaved(const Term& product) const {
    const int first_phase = channel_ + 2;
    ViewBuilder view(call_, product.tensor());
    view.keep(0, first_phase);
    for (int k = 0; k < rank_; ++k) {
      view.keep(first_phase + rank_ + k);
      view.keep(first_phase + k);
    }
    return {call_, view.finish()};
  }

  Call call_;
  const Term& response_;
  const Term& weight_;
  std::span<const PhasedAxis> axes_;
  int64_t groups_;
  int rank_;
  int channel_;
};

}  // namespace

Term convolve_transposed(const Term& response, const Term& weight, const ConvGeometry& geometry,
                         const ExtentList& lengths) {
  const Call& call = response.call();
  const int channel = geometry.channel_axis(response);
  ExtentList extents = extents_of(Shape(words_of(response.shape()).first(channel)));
  extents.push_back(call.multiply(weight.shape().extent(1), geometry.groups));
  ExtentList in_whole_cells = extents;
  extents.insert(extents.end(), lengths.begin(), lengths.end());
  const Shape shape(extents);
  if (same(call.check_shape(shape, response.dtype()), 0) || same(element_count(response.shape()), 0))
    return response.constant(0, shape);

  std::vector<PhasedAxis> axes;
  for (int k = 0; k < geometry.rank(); ++k) {
    axes.push_back(split_into_phases(call, geometry.axes[k], weight.shape().extent(2 + k), lengths[k]));
    if (std::ranges::none_of(axes[k].runs, has_taps)) return response.constant(0, shape);
    in_whole_cells.push_back(call.multiply(axes[k].cells, axes[k].phases));
  }
  std::vector<PhaseRun> chosen;
  const Term phased = PhasedImage(response, weight, geometry, axes).assemble(chosen);
  const Tensor whole = record_reshape(phased.tensor(), Shape(in_whole_cells), call.caller);
  ViewBuilder cropped(call, whole);
  for (int axis = 0; axis < std::ssize(extents); ++axis) cropped.map_axis(axis, extents[axis]);
  Term image = Term(call, cropped.finish()).copy();
  note_transposed_convolution(response, weight, image, geometry);
  return image;
}

}  // namespace plait::detail
