// Operators that reshape, slice, join and pad.
#include "onnx_import/operators/movement.h"

#include <algorithm>

#include "onnx_import/operators.h"

namespace plait::onnx_import {
namespace {

Tensor reshape_to(Node& n) {
  Extents shape = as_extents(n[1]);
  const bool keeps_zeros = n.flag("allowzero");
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (!keeps_zeros && is_same(shape[axis], 0)) shape[axis] = n[0].extent(axis);
  }
  return reshaped(n[0], shape);
}

Tensor flattened(Node& n) {
  const Extents shape = extents_of(n[0]);
  const int64_t given = n.integer("axis", 1);
  const size_t axis = given == n[0].ndim() ? given : axis_of(n[0], given);
  return n[0].reshape({product(std::span(shape).first(axis)), product(std::span(shape).subspan(axis))});
}

Tensor squeezed(Node& n) {
  Tensor x = n[0];
  const std::optional<Ints> given = attribute_or_input(n, "axes", 1);
  std::vector<int> axes = given ? axes_of(x, *given) : std::vector<int>();
  for (const int axis : axes) x = conform(x, axis, 1);
  // With no list, a free extent would decide the rank. It is taken to be an axis that stays.
  for (int axis = 0; !given && axis < x.ndim(); ++axis) {
    const Extent extent = x.extent(axis);
    if (is_same(extent, 1)) axes.push_back(axis);
    if (!extent.is_number())
      require_at_least(max_extent(extent - 2, -extent), 0, "Squeeze has no axes, so no free extent may be 1");
  }
  return x.squeeze(axes);
}

Tensor unsqueezed(Node& n) {
  const std::optional<Ints> axes = attribute_or_input(n, "axes", 1);
  if (!axes) refuse("the axes are missing");
  return expand_dims(n[0], axes_of(n[0], *axes, static_cast<int>(axes->size())));
}

Tensor transposed(Node& n) {
  std::vector<int> order = axes_from(n[0], 0);
  std::ranges::reverse(order);
  return n[0].permute(n.has_attribute("perm") ? axes_of(n[0], n.integers("perm")) : order);
}

Tensor expanded(Node& n) {
  const Extents asked = as_extents(n[1]);
  const Extents shape = broadcast(extents_of(n[0]), asked);
  require_broadcast(asked, shape);
  return stretch(n[0], shape).broadcast_to(shape);
}

// A bound as Python's slices take it. One that depends on data is measured, once it lies within the axis.
std::optional<Extent> slice_bound(const Tensor& bound, Extent extent, int64_t step, bool is_end) {
  const std::optional<Extent> known = known_extents(bound).front();
  if (!known) {
    const Tensor position = bound.astype(i64);
    const Tensor from_start = where(position < 0, position + extent, position);
    if (step > 0) return as_extents(clip(from_start, 0, extent)).front();
    return as_extents(clip(from_start, is_end ? -1 : 0, extent - 1) + 1).front() - 1 - extent;
  }
  // Writers say "to the end" with the extreme of an integer type.
  constexpr int64_t kFar = INT32_MAX;
  if (!known->is_number() || (known->value() > -kFar && known->value() < kFar))
    return step < 0 && !is_end ? max_extent(*known, -extent) : *known;
  const int64_t value = known->value();
  if (value >= -kFar - 1 && value <= kFar)
    require_at_least(kFar, extent, "the axis is too long for a bound of 32 bits");
  const bool is_open = (value > 0) == (is_end == (step > 0));
  if (is_open) return none;
  return value > 0 ? extent : 0;
}

// No size can be measured inside a loop or a branch, but the length may be known even if the start is not. A
// window that the bounds would cut short then gives a bad index.
Tensor moving_window(const Tensor& x, int axis, const Tensor& start, const Tensor& end) {
  const std::optional<Extent> length = known_extents(end - start).front();
  if (!length) refuse("inside a loop or a branch, the length of a slice may not depend on data");
  const Tensor positions = start + arange(max_extent(*length, 0), i64, x.device());
  return take(x, where((start < 0) & (end >= 0), x.extent(axis), positions), axis);
}

// As slice, but it knows what the model has required so far, and so leaves out the clamps that cannot apply.
Tensor clamped_range(const Tensor& x, int axis, Extent start, Extent end) {
  const Extent extent = x.extent(axis);
  const auto has_sign = [](Extent bound) {
    return is_always_at_least(bound, 0) || is_always_at_least(-1, bound);
  };
  if (!has_sign(start) || !has_sign(end)) return x.slice(axis, start, end);
  const auto clamped = [&](Extent bound) {
    return is_always_at_least(bound, 0) ? min_extent(bound, extent) : max_extent(bound + extent, 0);
  };
  return x.narrow(axis, clamped(start), max_extent(clamped(end) - clamped(start), 0));
}

Tensor sliced(Node& n) {
  Tensor x = n[0];
  const bool is_old = n.version() < 10;
  const Tensor starts = is_old ? tensor(n.integers("starts")) : n[1];
  const Tensor ends = is_old ? tensor(n.integers("ends")) : n[2];
  const int64_t count = starts.size(0);
  const std::optional<Ints> listed = attribute_or_input(n, "axes", 3);
  const std::vector<int> axes = listed ? axes_of(x, *listed) : axes_from(x, 0);
  const Ints steps = n.has(4) ? constant_ints(n[4], "steps") : Ints(count, 1);
  if (ends.size(0) != count || std::ssize(steps) != count || (listed && std::ssize(axes) != count))
    refuse("starts, ends, axes and steps must have one length");
  for (int64_t k = 0; k < count; ++k) {
    const Extent extent = x.extent(axes.at(k));
    if (n.may_be_skipped() && steps[k] == 1 && !known_extents(starts[k]).front()) {
      x = moving_window(x, axes[k], starts[k].astype(i64), ends[k].astype(i64));
      continue;
    }
    const std::optional<Extent> start = slice_bound(starts[k], extent, steps[k], false);
    const std::optional<Extent> end = slice_bound(ends[k], extent, steps[k], true);
    const Tensor part = steps[k] == 1 ? clamped_range(x, axes[k], start.value_or(0), end.value_or(extent))
                                      : x.slice(axes[k], start, end, steps[k]);
    // A loop's counter may run past the axis as far as anyone can tell, and yet a step's shapes must be
    // fixed.
    const bool moves =
        n.is_in_loop() && steps[k] == 1 && start && end && !start->is_number() && (*end - *start).is_number();
    x = moves && !part.extent(axes[k]).is_number()
            ? moving_window(x, axes[k], starts[k].astype(i64), ends[k].astype(i64))
            : part;
  }
  return x;
}

Outputs divided(Node& n) {
  const int axis = axis_of(n[0], n.integer("axis", 0));
  if (n.has(1)) return split_by_lengths(n[0], axis, as_extents(n[1]));
  if (const Ints given = n.integers("split"); !given.empty())
    return split_by_lengths(n[0], axis, {given.begin(), given.end()});
  const auto count = static_cast<int64_t>(n.output_count());
  if (count == 0 || n.integer("num_outputs", count) != count)
    refuse("num_outputs is not the number of its outputs");
  const Extent whole = n[0].extent(axis);
  Extents lengths(count, n.version() < 18 ? whole / count : (whole + (count - 1)) / count);
  if (n.version() >= 18) lengths.back() = whole - lengths.front() * (count - 1);
  return split_by_lengths(n[0], axis, lengths);
}

// A negative amount crops.
Tensor padded(Node& n) {
  const std::string_view mode = n.choice("mode", {"constant", "edge", "reflect", "wrap"});
  const Ints old = n.integers("pads");
  const Extents amounts = n.version() < 11 ? Extents(old.begin(), old.end()) : as_extents(n[1]);
  Tensor x = n[0];
  const std::vector<int> axes = n.has(3) ? axes_of(x, constant_ints(n[3], "axes")) : axes_from(x, 0);
  if (amounts.size() != 2 * axes.size()) refuse("pads must have two entries for each axis");
  Padding padding(x.ndim(), {0, 0});
  for (size_t k = 0; k < axes.size(); ++k) {
    const Extent before = amounts[k];
    const Extent after = amounts[axes.size() + k];
    const Extent whole = x.extent(axes[k]);
    const Extent length = before + whole + after;
    const Extent first = min_extent(max_extent(-before, 0), whole);
    const Extent kept = max_extent(whole - first - max_extent(-after, 0), 0);
    if (!is_same(kept, whole)) x = x.narrow(axes[k], first, kept);
    const Extent ahead =
        is_always_at_least(after, 0) ? max_extent(before, 0) : min_extent(max_extent(before, 0), length);
    padding[axes[k]] = {ahead, length - ahead - kept};
  }
  const Tensor fill =
      n.has(2) ? scalar(n[2]) : full({}, n.real("value", 0), f64, n.device()).astype(x.dtype());
  if (mode == "constant") return pad(x, padding, fill);
  return pad(x, padding, mode == "edge" ? PadMode::edge : mode == "wrap" ? PadMode::wrap : PadMode::reflect);
}

Tensor centered(Node& n) {
  Tensor x = n[0];
  const Extents wanted = as_extents(n[1]);
  const std::vector<int> axes = n.has_attribute("axes") ? axes_of(x, n.integers("axes")) : axes_from(x, 0);
  if (wanted.size() != axes.size()) refuse("the shape must have an entry for each axis");
  Padding padding(x.ndim(), {0, 0});
  for (size_t k = 0; k < axes.size(); ++k) {
    const Extent kept = min_extent(wanted[k], x.extent(axes[k]));
    x = x.narrow(axes[k], (x.extent(axes[k]) - kept) / 2, kept);
    const Extent before = (wanted[k] - kept) / 2;
    padding[axes[k]] = {before, wanted[k] - kept - before};
  }
  return pad(x, padding);
}

Tensor depth_to_space(Node& n) {
  require_rank(n[0], 4, "the input");
  const Extents s = extents_of(n[0]);
  const Extent block = n.size("blocksize");
  const Extent channels = s[1] / (block * block);
  const Tensor blocks =
      n.choice("mode", {"DCR", "CRD"}) == "DCR"
          ? reshaped(n[0], {s[0], block, block, channels, s[2], s[3]}).permute({0, 3, 4, 1, 5, 2})
          : reshaped(n[0], {s[0], channels, block, block, s[2], s[3]}).permute({0, 1, 4, 2, 5, 3});
  return blocks.reshape({s[0], channels, s[2] * block, s[3] * block});
}

Tensor space_to_depth(Node& n) {
  require_rank(n[0], 4, "the input");
  const Extents s = extents_of(n[0]);
  const Extent block = n.size("blocksize");
  const Tensor blocks = reshaped(n[0], {s[0], s[1], s[2] / block, block, s[3] / block, block});
  const Axes order =
      n.choice("mode", {"DCR", "CRD"}) == "DCR" ? Axes{0, 3, 5, 1, 2, 4} : Axes{0, 1, 3, 5, 2, 4};
  return blocks.permute(order).reshape({s[0], s[1] * block * block, s[2] / block, s[3] / block});
}

Tensor triangle(Node& n) {
  const Tensor& x = n[0];
  const bool is_upper = n.flag("upper", true);
  const std::optional<int64_t> offset = n.has(1) ? known_int(n[1]) : 0;
  if (offset) return is_upper ? triu(x, *offset) : tril(x, *offset);
  const Tensor distance = positions_along(x, -1) - positions_along(x, -2);
  return where(is_upper ? distance >= scalar(n[1]) : distance <= scalar(n[1]), x,
               zeros({}, x.dtype(), x.device()));
}

Tensor tiled(Node& n) {
  const Extents counts = as_extents(n[1]);
  if (std::ssize(counts) != n[0].ndim()) refuse("repeats must have an entry for each axis");
  // An axis of 1 is broadcast, which needs no remainder in its index.
  Extents shape = extents_of(n[0]);
  Extents others = counts;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (is_same(shape[axis], 1)) others[axis] = 1;
    shape[axis] = shape[axis] * counts[axis];
  }
  return tile(n[0], others).broadcast_to(shape);
}

}  // namespace

std::optional<Ints> attribute_or_input(Node& n, std::string_view name, size_t input) {
  if (n.has_attribute(name)) return n.integers(name);
  return n.has(input) ? std::optional(constant_ints(n[input], name)) : none;
}

Tensors split_by_lengths(const Tensor& x, int axis, const Extents& lengths) {
  Tensors parts;
  Extent start = 0;
  for (const Extent length : lengths) {
    parts.push_back(x.narrow(axis, start, length));
    start = start + length;
  }
  require_equal(start, x.extent(axis), text_of("the parts do not add up to axis ", axis, " of ", x.shape()));
  return parts;
}

Operators movement_operators() {
  return {
      {"CenterCropPad", "axes", centered},
      {"Concat", "axis", [](Node& n) { return joined(n.tensors(), axis_of(n[0], n.integer("axis"))); }},
      {"DepthToSpace", "blocksize mode", depth_to_space},
      {"Expand", "", expanded},
      {"Flatten", "axis", flattened},
      {"Identity", "", [](Node& n) { return n.value(0); }},
      {"Pad", "mode pads value", padded, 2},
      {"Reshape", "allowzero", reshape_to, 5},
      {"Slice", "axes ends starts", sliced},
      {"SpaceToDepth", "blocksize mode", space_to_depth},
      {"Split", "axis num_outputs split", divided, 2},
      {"Squeeze", "axes", squeezed},
      {"Tile", "", tiled, 6},
      {"Transpose", "perm", transposed},
      {"Trilu", "upper", triangle},
      {"Unsqueeze", "axes", unsqueezed},
  };
}

}  // namespace plait::onnx_import
