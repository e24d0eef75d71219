// The adjoint is written as views and pads where it can be, since those fuse into their consumers.
#include "frontend/gradients/view_adjoint.h"

#include <algorithm>
#include <optional>
#include <utility>

#include <plait/views.h>

#include "frontend/gradients/named_rule.h"
#include "frontend/gradients/rules.h"
#include "frontend/ops/view_builder.h"
#include "frontend/tracing.h"

namespace plait::detail {
namespace {

using AxisMapping = AffineView::AxisMapping;

// A further view of less than this share of its source updates the gradient. Padding each of many would
// take quadratic time.
constexpr int64_t kSmallShare = 8;
// Overlapping windows are summed by parts if each position then has so many times fewer terms.
constexpr int64_t kLeastSaving = 8;

Term padded(const Term& x, const Shape& before, const Shape& shape) {
  if (same(shape, x.shape())) return x;
  x.call().check_shape(shape, x.dtype());
  return {x.call(), record_pad(x.tensor(), before, shape, x.constant(0).tensor(), x.call().caller)};
}

Term padded(const Term& x, int axis, Extent before, Extent after) {
  ExtentList befores(x.shape().size(), 0);
  ExtentList extents = extents_of(x.shape());
  befores[axis] = before;
  extents[axis] = before + extents[axis] + after;
  return padded(x, Shape(befores), Shape(extents));
}

// An axis and the next one, as one.
Term joined(const Term& x, int axis) {
  ExtentList extents = extents_of(x.shape());
  extents[axis] = extents[axis] * extents[axis + 1];
  extents.erase(extents.begin() + axis + 1);
  return {x.call(), record_reshape(x.tensor(), Shape(extents), x.call().caller)};
}

// With step - 1 zeros between neighbours.
Term dilated(const Term& x, int axis, int64_t step) {
  if (step == 1) return x;
  const Call& call = x.call();
  const Term spaced =
      joined(padded({call, insert_axis(call, x.tensor(), axis + 1)}, axis + 1, 0, step - 1), axis);
  return {call,
          narrow_view(call, spaced.tensor(), axis, 0, max(spaced.shape().extent(axis) - (step - 1), 0))};
}

// Each position sums, over j, what lies j * dilation before it once the windows are spaced out with zeros.
Term sum_by_taps(const Term& windows, int64_t stride, int64_t dilation, Extent extent) {
  const int axis = windows.tensor().ndim() - 2;
  const Extent reach = (windows.shape().extent(axis + 1) - 1) * dilation;
  const Term room = padded(dilated(windows, axis, stride), axis, reach, reach);
  ViewBuilder skewed(windows.call(), room.tensor());
  skewed.keep(0, axis);
  skewed.start_at(axis, reach);
  skewed.map_axis(axis, extent);
  skewed.keep(axis + 1);
  skewed.also_map_axis(axis, -dilation);
  return Term(windows.call(), skewed.finish())
      .reduce(ir::Combiner::sum, ir::VariableSet::of(axis + 1), KeepDims::no);
}

// For windows with no dilation. Each stretch of `stride` positions sums one part of each window that covers
// it.
Term sum_by_parts(const Term& windows, int64_t stride, Extent extent) {
  const Call& call = windows.call();
  const int axis = windows.tensor().ndim() - 2;
  const int64_t parts = (windows.shape()[-1] - 1) / stride + 1;
  const Term room =
      padded(padded(windows, axis + 1, 0, parts * stride - windows.shape()[-1]), axis, parts - 1, parts);
  ViewBuilder skewed(call, room.tensor());
  skewed.keep(0, axis);
  skewed.start_at(axis, parts - 1);
  skewed.map_axis(axis, windows.shape().extent(axis) + parts);
  skewed.map_axis(axis + 1, stride);
  skewed.map_axis(axis, parts, -1);
  skewed.also_map_axis(axis + 1, stride);
  const Term sums =
      Term(call, skewed.finish()).reduce(ir::Combiner::sum, ir::VariableSet::of(axis + 2), KeepDims::no);
  return {call, narrow_view(call, joined(sums, axis).tensor(), axis, 0, extent)};
}

// With a long stride, nearly all the taps of a position are zeros.
Term sum_of_windows(const Term& windows, int64_t stride, int64_t dilation) {
  const Extent count = windows.shape().extent(-2), taps = windows.shape().extent(-1);
  const Extent extent = (stride == 1 ? count : max(count * stride - (stride - 1), 0)) + (taps - 1) * dilation;
  const auto saves_enough = [&](Extent length, int64_t step) {
    return are_numbers(length, taps) && ((length.value() - 1) / step + 1) * kLeastSaving <= taps.value();
  };
  const bool has_room = windows.tensor().ndim() < kMaxRank;
  if (has_room && dilation == 1 && saves_enough(taps, stride)) return sum_by_parts(windows, stride, extent);
  if (has_room && stride == 1 && saves_enough(count, dilation))
    return sum_by_parts({windows.call(), t({windows.tensor(), windows.call().caller})}, dilation, extent);
  return sum_by_taps(windows, stride, dilation, extent);
}

// A gradient, and the view that tells where its elements belong. Each method keeps the two in step.
class Adjoint {
 public:
  Adjoint(Term gradient, AffineView view, ir::VariableSet still)
      : gradient_(std::move(gradient)), view_(std::move(view)) {
    auto& mappings = view_.mappings;
    mappings.erase(std::remove_if(mappings.begin(), mappings.end(),
                                  [&](const AxisMapping& mapping) { return still.contains(mapping.axis); }),
                   mappings.end());
    for (AxisMapping& mapping : mappings)
      mapping.axis -= (still & ir::VariableSet::below(mapping.axis)).size();
  }

  const Term& gradient() const { return gradient_; }
  const AffineView& view() const { return view_; }
  bool has_diagonal() const { return std::ssize(view_.mappings) > gradient_.tensor().ndim(); }

  void make_steps_positive() {
    for (int axis = 0; axis < rank(); ++axis) {
      if (std::ranges::find(view_.mappings, axis, &AxisMapping::axis)->step > 0) continue;
      gradient_ = {call(), slice_axis(call(), gradient_.tensor(), axis, Slice(none, none, -1))};
      for (AxisMapping& mapping : view_.mappings) {
        if (mapping.axis != axis) continue;
        view_.starts[mapping.source_axis] =
            view_.starts[mapping.source_axis] + (extent(axis) - 1) * mapping.step;
        mapping.step = -mapping.step;
      }
    }
  }

  // Afterwards no two elements belong in one place. Windows and diagonals never meet in one view.
  void add_up_windows() {
    while (const std::optional<std::pair<AxisMapping, AxisMapping>> pair = find_window()) {
      const auto [across, inside] = *pair;
      move_to_the_end(across.axis, inside.axis);
      const bool tiles = same(extent(rank() - 1) * inside.step, across.step);
      gradient_ = tiles ? joined(gradient_, rank() - 2) : overlap_added(gradient_, across.step, inside.step);
      view_.mappings.push_back({rank() - 1, across.source_axis, tiles ? inside.step : 1});
    }
  }

  // In the source's shape, with zeros where the view reads nothing.
  Term spread_over(const Shape& source) const {
    Term spaced = gradient_;
    for (const AxisMapping& mapping : view_.mappings) spaced = dilated(spaced, mapping.axis, mapping.step);
    ViewBuilder ordered(call(), spaced.tensor());
    for (int axis = 0; axis < std::ssize(source); ++axis) {
      const auto* const mapping = std::ranges::find(view_.mappings, axis, &AxisMapping::source_axis);
      if (mapping == view_.mappings.end()) {
        ordered.broadcast(1);
      } else {
        ordered.keep(mapping->axis);
      }
    }
    return padded({call(), ordered.finish()}, Shape(view_.starts), source);
  }

 private:
  const Call& call() const { return gradient_.call(); }
  int rank() const { return gradient_.tensor().ndim(); }
  Extent extent(int axis) const { return gradient_.shape().extent(axis); }

  // Finds two mappings to the same source axis, as a sliding window has. The second has the smaller extent,
  // unless it exactly tiles one step of the first.
  std::optional<std::pair<AxisMapping, AxisMapping>> find_window() const {
    for (const AxisMapping& a : view_.mappings) {
      for (const AxisMapping& b : view_.mappings) {
        if (a.source_axis != b.source_axis || a.axis >= b.axis) continue;
        if (same(extent(b.axis) * b.step, a.step)) return std::pair(a, b);
        const bool is_a_shorter =
            are_numbers(extent(a.axis), extent(b.axis)) && extent(a.axis).value() < extent(b.axis).value();
        return is_a_shorter ? std::pair(b, a) : std::pair(a, b);
      }
    }
    return std::nullopt;
  }

  // Moves two axes of the gradient to the end, and removes their mappings from the view.
  void move_to_the_end(int first, int second) {
    ViewBuilder moved(call(), gradient_.tensor());
    for (int axis = 0; axis < rank(); ++axis) {
      if (axis != first && axis != second) moved.keep(axis);
    }
    moved.keep(first);
    moved.keep(second);
    *this =
        Adjoint({call(), moved.finish()}, view_, ir::VariableSet::of(first) | ir::VariableSet::of(second));
  }

  Term gradient_;
  AffineView view_;
};

bool is_small_part(const Shape& part, const Shape& whole) {
  const Extent own = element_count(part);
  const Extent all = element_count(whole);
  if (are_numbers(own, all)) return own.value() < all.value() / kSmallShare;
  // The body of a loop stands for many views.
  return Trace::current() != nullptr && !Trace::current()->counters().empty() && !same(own, all);
}

// Of overlap_added. The arguments are the stride and the dilation.
void overlap_add_rule(Backward& backward, RuleArguments steps) {
  const Term g = backward.cotangent(), source = backward.input();
  const int axis = g.tensor().ndim() - 1;
  ViewBuilder again(g.call(), g.tensor());
  again.keep(0, axis);
  for (const int k : {0, 1})
    again.map_axis(axis, source.shape().extent(axis + k), static_cast<int64_t>(steps[k]));
  backward.add(0, {g.call(), again.finish()});
}

bool fits_overlap_add(const TapeEntry& entry, RuleArguments steps) {
  const Tensor &windows = entry.inputs.front(), &sums = entry.outputs.front();
  const int axis = sums.ndim() - 1;
  const auto is_step = [](double step) { return is_integer_in(step, 1, int64_t{1} << 53); };
  if (steps.size() != 2 || !std::ranges::all_of(steps, is_step) || axis < 0 || windows.ndim() != axis + 2 ||
      !std::ranges::equal(words_of(shape_of(windows)).first(axis), words_of(shape_of(sums)).first(axis)))
    return false;
  Extent last = 0;
  for (const int k : {0, 1}) last = last + (windows.extent(axis + k) - 1) * static_cast<int64_t>(steps[k]);
  Call{"overlap_add", Caller()}.require<ShapeError>(
      max(sums.extent(axis) - 1 - last, -min(windows.extent(axis), windows.extent(axis + 1))),
      [] { return "the windows reach outside their sums"; });
  return true;
}

}  // namespace

const NamedRule kOverlapAddRule{"overlap_add", overlap_add_rule, fits_overlap_add};

Term overlap_added(const Term& windows, int64_t stride, int64_t dilation) {
  const Term wide = widened(windows);
  Term sums = sum_of_windows(detached(wide), stride, dilation);
  // A skewed view is both a window and a diagonal, which has no adjoint here. That of the whole is plain.
  note_rule(kOverlapAddRule, {&wide.tensor()}, sums.tensor(),
            {static_cast<double>(stride), static_cast<double>(dilation)});
  return sums;
}

ir::VariableSet still_axes(const AffineView& view, const Shape& shape) {
  ir::VariableSet still = ir::VariableSet::below(static_cast<int>(shape.size()));
  for (const AxisMapping& mapping : view.mappings) {
    if (!same(shape.extent(mapping.axis), 1)) still.erase(mapping.axis);
  }
  return still;
}

void add_through_view(Backward& backward, size_t position, AffineView view, ir::VariableSet still,
                      Term gradient) {
  Adjoint adjoint(std::move(gradient), std::move(view), still);
  adjoint.make_steps_positive();
  adjoint.add_up_windows();
  const Term source = backward.input(position);
  const Shape& shape = adjoint.gradient().shape();
  Tensor& total = backward.total(position);
  if (!adjoint.has_diagonal() && !(total.defined() && is_small_part(shape, source.shape())))
    return backward.add(position, adjoint.spread_over(source.shape()));

  const Call& call = backward.call();
  Term region = adjoint.gradient().cast(source.dtype());
  if (total.defined()) {
    region = region + Term(call, record_view(total, shape, adjoint.view(), call.caller));
  } else {
    total = source.constant(0, source.shape()).tensor();
  }
  record_update(total, adjoint.view(), region.tensor(), call.caller);
}

void add_view_gradient(Backward& backward, size_t position, const AffineView& view, const Term& gradient) {
  const ir::VariableSet still = still_axes(view, gradient.shape());
  add_through_view(
      backward, position, view, still,
      still.empty() ? gradient : widened(gradient).reduce(ir::Combiner::sum, still, KeepDims::no));
}

}  // namespace plait::detail
